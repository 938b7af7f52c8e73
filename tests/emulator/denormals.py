"""Makes x86-64 code flush float32 denormals and keep float64 ones, as CuPy's -ftz=true does on a GPU.

One register, MXCSR, governs both widths. So each run of arithmetic in the assembly gets an instruction
that loads the mode for its width. The runtime restores the register after the launch.
"""

import re

# Both mask all exceptions, and have the flags already raised, since raising one is slow.
_MODES = ".section .rodata\n.balign 4\n.Lflush: .long 0x9FFF\n.Lkeep: .long 0x1FBF\n"
_OPERATIONS = r"add|sub|mul|div|sqrt|min|max|round|cmp\w*|u?comi|fn?m(?:add|sub)\w*"
_ARITHMETIC = rf"\tv?(?:(?:{_OPERATIONS})[sp]{{0}}|cvtt?[sp]{{0}}2\w+)\t"  # for a width, s or d
# A call into libm or the runtime also gets a mode; a name that ends in f takes floats.
_FLOAT32 = re.compile(
    _ARITHMETIC.format("s") + r"|\tv?cvt[sp]d2[sp]s|\t(?:call|jmp)\t\w+(?:f|8narrowed\w+)@PLT"
)
_FLOAT64 = re.compile(
    _ARITHMETIC.format("d") + r"|\t(?:call|jmp)\t(?:[a-z]\w*|\w+(?:7rounded|11matrix_call)\w+)@PLT"
)
_MODE_UNKNOWN_AFTER = re.compile(r"\tcall\t|\.L\d+:|\w[\w.]*:")  # a call, a jump target, a function


def flush_float32(assembly):
    lines, mode = [], None
    for line in assembly.splitlines():
        wanted = "flush" if _FLOAT32.match(line) else "keep" if _FLOAT64.match(line) else mode
        if wanted != mode:
            lines.append(f"\tldmxcsr\t.L{wanted}(%rip)")
        lines.append(line)
        mode = None if _MODE_UNKNOWN_AFTER.match(line) else wanted
    return "\n".join([*lines, _MODES])
