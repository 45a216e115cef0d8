// The part of the kernels' dialect that is the same in every language. docs/architecture.md lists the whole dialect.

#define PASTE_TOKENS(a, b) a##b
#define JOIN_TOKENS(a, b) PASTE_TOKENS(a, b)
#define PRAGMA_OF(text) _Pragma(#text)

// VECTOR_OF(float, 4) is float4, and VECTOR_OF(float, 1) is float.
#define VECTOR_OF(type, n) JOIN_TOKENS(type, JOIN_TOKENS(WIDTH_SUFFIX_, n))
#define WIDTH_SUFFIX_1
#define WIDTH_SUFFIX_2 2
#define WIDTH_SUFFIX_4 4
#define WIDTH_SUFFIX_8 8
#define WIDTH_SUFFIX_16 16

// Of an int that is not negative. Compilers make less code for unsigned numbers.
#define DIV(x, n) ((int)((uint)(x) / (n)))
#define MOD(x, n) ((int)((uint)(x) % (n)))
