#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

/* Memory is read and written as any type. */
#define AT(space, type, address) (*(space type##_bits *)(address))
#define BITS(type) typedef type __attribute__((may_alias)) type##_bits;
BITS(uchar) BITS(uchar4) BITS(ushort) BITS(ushort2) BITS(ushort4) BITS(uint) BITS(uint2) BITS(uint4) BITS(ulong) BITS(ulong2)

/* The language has one NaN of each size. */
static ushort of_half(half x) { return isnan(x) ? (ushort)0x7e00 : as_ushort(x); }
static uint of_float(float x) { return isnan(x) ? 0x7fc00000u : as_uint(x); }

#define BALLOT(holds) sub_group_ballot(holds).x
#define FIRST(word) sub_group_broadcast_first((uint)(word))
#define SHUFFLE(word, from) (intel_sub_group_shuffle((uint)(word), from) & -(BALLOT(1) >> (from) & 1))
