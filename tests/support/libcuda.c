// A stand-in for libcuda, for what no test machine has: several cards, other drivers, exclusive-process mode.
//
// Its memory is the host's and its streams finish at once. It cannot run a cubin: each kernel copies STAND_IN_BYTES
// from its first parameter to its second, which is right for a model whose output is its input.
//
// STAND_IN_CARDS      such as "90/132 87/8": each card's compute capability and multiprocessors
// STAND_IN_DRIVER     such as 12080
// STAND_IN_EXCLUSIVE  a file. Only the process that has locked it gets a context
// STAND_IN_REFUSALS   how many cubins to refuse
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

typedef struct Node { void *from, *to; struct Node* next; } Node;
typedef struct { Node *first, *last; } Graph;
typedef struct { Graph* capture; } Stream;
typedef struct { unsigned sizes[7]; Stream* stream; } LaunchConfig;
typedef struct { void* function; unsigned sizes[7]; void*** parameters; } NodeParameters;

enum { NO_DEVICE = 100, DEVICE_UNAVAILABLE = 46, INVALID_CONTEXT = 201, NO_BINARY_FOR_GPU = 209 };
enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };

static int cards, capability[8], multiprocessors[8], refused;
static __thread int contexts;

static long setting(const char* name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

#define NEEDS_CONTEXT if (!contexts) return INVALID_CONTEXT
#define DOES_NOTHING(name) int name() { NEEDS_CONTEXT; return 0; }
#define CREATES(name, type) int name(void** made) { NEEDS_CONTEXT; *made = calloc(1, sizeof(type)); return 0; }
#define ALLOCATES(name) int name(void** made, size_t size) { NEEDS_CONTEXT; return posix_memalign(made, 256, size); }
#define FREES(name) int name(void* memory) { NEEDS_CONTEXT; free(memory); return 0; }
#define COPIES(name) int name(void* to, void* from, size_t size) { NEEDS_CONTEXT; memcpy(to, from, size); return 0; }

int cuInit() {
  const char* rest = getenv("STAND_IN_CARDS") ? getenv("STAND_IN_CARDS") : "90/132";
  int count = 0;
  for (int used; sscanf(rest, "%d/%d%n", capability + count, multiprocessors + count, &used) == 2; rest += used)
    count++;
  return (cards = count) ? 0 : NO_DEVICE;
}

int cuGetErrorString(int status, const char** text) { *text = "the stand-in says no"; return 0; }
int cuDriverGetVersion(int* version) { *version = setting("STAND_IN_DRIVER", 13000); return 0; }
int cuDeviceGetCount(int* count) { *count = cards; return 0; }
int cuDeviceGet(int* card, int ordinal) { *card = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int card) {
  snprintf(name, size, "Card %d", multiprocessors[card]);
  return 0;
}
int cuDeviceTotalMem_v2(size_t* size, int card) { *size = 8ul << 30; return 0; }
int cuDeviceGetUuid_v2(char* uuid, int card) { memset(uuid, 0xa0 + card, 16); return 0; }

int cuDeviceGetAttribute(int* value, int which, int card) {
  *value = which == MULTIPROCESSORS ? multiprocessors[card]
         : which == MAJOR ? capability[card] / 10
         : which == MINOR ? capability[card] % 10 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context) {
  static int lock;
  const char* path = getenv("STAND_IN_EXCLUSIVE");
  if (path && !lock) lock = open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  *context = &cards;
  return path && flock(lock, LOCK_EX | LOCK_NB) ? DEVICE_UNAVAILABLE : 0;
}

int cuCtxPushCurrent_v2() { contexts++; return 0; }
int cuCtxPopCurrent_v2() { contexts--; return 0; }
int cuPointerGetAttribute(int* ordinal) { *ordinal = 0; return 0; }
int cuMemsetD8Async(void* to, unsigned char byte, size_t size) { NEEDS_CONTEXT; memset(to, byte, size); return 0; }
int cuEventElapsedTime(float* milliseconds) { *milliseconds = 1; return 0; }

int cuModuleLoadData(void** module, const char* cubin) {
  NEEDS_CONTEXT;
  *module = &cards;
  return memcmp(cubin, "\177ELF", 4) || refused++ < setting("STAND_IN_REFUSALS", 0) ? NO_BINARY_FOR_GPU : 0;
}

int cuModuleGetFunction(void** function) { *function = &cards; return 0; }
int cuStreamBeginCapture_v2(Stream* stream) { stream->capture = calloc(1, sizeof(Graph)); return 0; }
int cuStreamEndCapture(Stream* stream, Graph** graph) { *graph = stream->capture, stream->capture = NULL; return 0; }
int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph) { *executable = graph; return 0; }

int cuLaunchKernelEx(LaunchConfig* config, void* function, void*** parameters) {
  Graph* graph = config->stream->capture;
  if (!graph) return memmove(*parameters[1], *parameters[0], setting("STAND_IN_BYTES", 0)), 0;
  Node* node = calloc(1, sizeof(Node));
  node->from = *parameters[0], node->to = *parameters[1];
  graph->last = *(graph->last ? &graph->last->next : &graph->first) = node;
  return 0;
}

int cuStreamGetCaptureInfo_v2(Stream* stream, int* status, void* id, void* graph, Node*** last) {
  *last = &stream->capture->last;
  return 0;
}

int cuGraphExecKernelNodeSetParams(Graph* graph, Node* node, NodeParameters* new) {
  node->from = *new->parameters[0], node->to = *new->parameters[1];
  return 0;
}

int cuGraphLaunch(Graph* graph) {
  NEEDS_CONTEXT;
  for (Node* node = graph->first; node; node = node->next) memmove(node->to, node->from, setting("STAND_IN_BYTES", 0));
  return 0;
}

ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemHostAlloc) CREATES(cuStreamCreate, Stream) CREATES(cuEventCreate, int)
FREES(cuMemFree_v2) FREES(cuMemFreeHost) FREES(cuStreamDestroy_v2) FREES(cuEventDestroy_v2)
COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2) COPIES(cuMemcpyDtoDAsync_v2)
DOES_NOTHING(cuStreamSynchronize) DOES_NOTHING(cuStreamWaitEvent) DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuEventRecord) DOES_NOTHING(cuEventRecordWithFlags) DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventSynchronize) DOES_NOTHING(cuGraphDestroy) DOES_NOTHING(cuGraphExecDestroy)
