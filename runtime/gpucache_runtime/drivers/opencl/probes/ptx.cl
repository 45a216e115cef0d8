__kernel void ptx(__global int* out) {
  int id;
  __asm__("mov.u32 %0, %%ctaid.x;" : "=r"(id));
  *out = id;
}
