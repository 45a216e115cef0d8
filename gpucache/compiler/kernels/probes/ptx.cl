__kernel void probe(__global int* out) {
  int id;
  asm("mov.u32 %0, %%ctaid.x;" : "=r"(id));
  *out = id;
}
