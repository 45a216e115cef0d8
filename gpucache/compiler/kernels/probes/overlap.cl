__kernel void probe(__global int* out) {
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
  *out = 1;
}
