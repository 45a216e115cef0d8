__kernel void probe(__global int* out) {
  __asm__ volatile("griddepcontrol.wait;" ::: "memory");
  *out = 1;
}
