// Exports a kernel to Python: an entry point, and its parameter types as the compiler sees them.
#pragma once

namespace emu {
template <class T> inline constexpr const char* dtype = "void";  // NumPy's name for the type
template <> inline constexpr const char* dtype<bool> = "bool";
template <> inline constexpr const char* dtype<signed char> = "int8";
template <> inline constexpr const char* dtype<unsigned char> = "uint8";
template <> inline constexpr const char* dtype<short> = "int16";
template <> inline constexpr const char* dtype<unsigned short> = "uint16";
template <> inline constexpr const char* dtype<int> = "int32";
template <> inline constexpr const char* dtype<unsigned> = "uint32";
template <> inline constexpr const char* dtype<long long> = "int64";
template <> inline constexpr const char* dtype<unsigned long long> = "uint64";
template <> inline constexpr const char* dtype<float> = "float32";
template <> inline constexpr const char* dtype<double> = "float64";

using Report = void (*)(const char* dtype, bool pointer);
template <class T> struct Describe { static void to(Report report) { report(dtype<T>, false); } };
template <class T> struct Describe<T*> { static void to(Report report) { report(dtype<T>, true); } };
template <class T> struct Describe<const T*> : Describe<T*> {};
template <class T> struct Describe<volatile T*> : Describe<T*> {};
template <class T> struct Describe<const volatile T*> : Describe<T*> {};
template <class... P> void describe(void (*)(P...), Report report) { (Describe<P>::to(report), ...); }

// Every argument has an eight-byte slot. Braces evaluate from left to right, unlike a call.
template <class... P> struct Call { EMU_INLINE Call(void (*kernel)(P...), P... values) { kernel(values...); } };
template <class... P> EMU_INLINE void call(void (*kernel)(P...), const Bits* slots) {
  Call<P...>{kernel, *(const P*)slots++...};
}
}  // namespace emu

#define EMU_EXPORT(id, ...)                                                                       \
  extern "C" void emu_describe_##id(emu::Report report) { emu::describe(&__VA_ARGS__, report); }  \
  extern "C" void emu_run_##id(const emu::Bits* slots) { emu::call(&__VA_ARGS__, slots); }
