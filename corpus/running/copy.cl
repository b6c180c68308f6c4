static void put(global uchar *to, uchar byte) {
    *to = byte;
}

kernel void copy(global uchar *to, global const uchar *from, uint offset) {
    uint item = __builtin_amdgcn_workitem_id_x();
    put(to + item, from[item + offset]);
}
