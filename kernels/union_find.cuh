// A lock-free union-find (Jaiganesh and Burtscher 2018). parents[i] <= i, with equality at roots.
//
// Why every interleaving is safe: a root stops being one only through a compare-and-swap, which hangs it
// below a lower member of the other set, so there are no cycles and no link is lost. Plain stores touch only
// members that are no longer roots, and write a lower member of their own set, so whichever store wins, and
// however stale a read, a path still leads to the root. No thread waits for another: a swap fails only
// because another succeeded, and then continues from a lower member.
#pragma once

__device__ __forceinline__ int find_root(int* parents, int member) {
  for (int parent = __ldcg(&parents[member]); parent != member;) {
    int grandparent = __ldcg(&parents[parent]);
    if (grandparent != parent) __stcg(&parents[member], grandparent);
    member = parent, parent = grandparent;
  }
  return member;
}

__device__ __forceinline__ void unite(int* parents, int a, int b) {
  while (true) {
    a = find_root(parents, a), b = find_root(parents, b);
    if (a == b) return;
    int low = min(a, b), high = max(a, b), seen = atomicCAS(&parents[high], high, low);
    if (seen == high) return;
    a = seen, b = low;
  }
}
