/* What the kernels' macros mean in OpenCL C 1.2. */
typedef uint word;
typedef ulong word64;

#define ENTRY __kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))
#define HELPER static inline
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define ITEM ((word)get_local_id(0))
#define GROUP ((word)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_GLOBAL_MEM_FENCE)
#define UNROLL _Pragma("unroll")

#define LOAD_HALF(at, index) vload_half(index, (__global const half *)(at))
#define STORE_HALF(at, index, value) vstore_half_rte(value, index, (__global half *)(at))
#define BITS_OF(value) as_uint(value)
#define FLOAT_OF(bits) as_float(bits)
#define EXP(x) exp(x)
#define LOG(x) log(x)
#define SQRT(x) sqrt(x)
