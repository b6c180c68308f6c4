; The second root reads the half that the first does not write.
define <2 x half> @f(<2 x half> %x) {
  %r = call afn <2 x half> @llvm.sqrt.v2f16(<2 x half> %x)
  ret <2 x half> %r
}
