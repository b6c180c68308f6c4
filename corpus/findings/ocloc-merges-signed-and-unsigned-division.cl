// For dg2, ocloc 22.43 divides only once: with -100 and 7, both results are -14.
kernel void k(global int *y, int v, int d) {
    y[0] = v / d;
    y[1] = (uint)v / (uint)d;
}
