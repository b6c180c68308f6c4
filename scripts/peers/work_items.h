/* Debian's libclc reads these from Mesa's implicit arguments. An HSA code object has another layout. */
#define HIDDEN(type, byte, n) ((__constant type *)((__constant char *)__builtin_amdgcn_implicitarg_ptr() + (byte)))[n]
#define get_work_dim() ((uint)HIDDEN(ushort, 64, 0))
#define get_global_offset(n) ((n) < 3 ? (size_t)HIDDEN(ulong, 40, n) : 0)
#define get_local_size(n) ((n) < 3 ? (size_t)HIDDEN(ushort, 12, n) : 1)
#define get_num_groups(n) ((n) < 3 ? (size_t)HIDDEN(uint, 0, n) : 1)
#define get_global_size(n) (get_num_groups(n) * get_local_size(n))
#define get_global_id(n) (get_group_id(n) * get_local_size(n) + get_local_id(n) + get_global_offset(n))
