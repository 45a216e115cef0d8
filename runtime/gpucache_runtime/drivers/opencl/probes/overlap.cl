__kernel void overlap(__global int* out) {
  __asm__ volatile("griddepcontrol.wait;" ::: "memory");
  *out = 1;
}
