// Elementwise code, index maps and Computes: each vector of the output on its own.
#include "shares.h"

KERNEL {
  LEAVE_IF_IDLE();
  WAIT_FOR_INPUTS();
  #include "pointwise_job.h"
}
