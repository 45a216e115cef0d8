// A Compute over small windows of an image, such as a depthwise convolution, and the elementwise code after it. A work
// item computes a patch of neighbouring pixels in straight code, so that its compiler loads what they share only once.
//
// IMAGES, HEIGHT, LENGTH, CHANNELS  of the output
// PATCH_HEIGHT, PATCH_LENGTH        of a patch
// WIDTH                             the channels in a vector
// compute                           gives the Compute's vector of Sum at four coordinates
#define VECTORS (CHANNELS / WIDTH)
#define PATCHES_X ((LENGTH + PATCH_LENGTH - 1) / PATCH_LENGTH)
#define PATCHES_Y ((HEIGHT + PATCH_HEIGHT - 1) / PATCH_HEIGHT)
#define FOR_EACH_PIXEL UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) UNROLL for (int x = 0; x < PATCH_LENGTH; x++)
#define PIXEL ((image * HEIGHT + top + y) * LENGTH + left + x)

KERNEL {
  WAIT_FOR_INPUTS();
  const int item = group_id() * GROUP_SIZE + local_id(), patch = DIV(item, VECTORS);
  const int image = DIV(patch, PATCHES_Y * PATCHES_X), channel = MOD(item, VECTORS) * WIDTH;
  if (image >= IMAGES) return;
  // The last patches are moved back, so that they end with the image.
  const int top = min(MOD(DIV(patch, PATCHES_X), PATCHES_Y) * PATCH_HEIGHT, HEIGHT - PATCH_HEIGHT);
  const int left = min(MOD(patch, PATCHES_X) * PATCH_LENGTH, LENGTH - PATCH_LENGTH);
  VECTOR_OF(Result, WIDTH) results[PATCH_HEIGHT][PATCH_LENGTH];
  FOR_EACH_PIXEL results[y][x] = epilogue(PIXEL, channel, compute(image, top + y, left + x, channel));
  FOR_EACH_PIXEL store_dst(PIXEL, channel, results[y][x]);
}
