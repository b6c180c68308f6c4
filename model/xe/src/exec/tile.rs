//! Two-dimensional block messages, laid out as in the vISA specification's LSC_UNTYPED.
//!
//! The payload describes a surface of its own. Beyond its edges a load gives zeros and a store is dropped, and
//! kernels rely on that.

use wavecheck_launch::Cause;

/// What the descriptor says of a block.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) element_bytes: usize,
    pub(super) is_transposed: bool,
    /// VNNI: each dword has neighbouring rows of one column.
    pub(super) is_packed: bool,
}

/// `count` blocks side by side. Sizes and places count elements, and the pitch bytes.
pub(super) struct Tile {
    layout: Layout,
    base: u64,
    pitch: u64,
    surface: [i64; 2],
    corner: [i64; 2],
    width: usize,
    height: usize,
    count: usize,
}

impl Tile {
    /// Hardware gives no sign when one of its restrictions is broken, and what it then does is not documented.
    pub(super) fn new(layout: Layout, payload: [u64; 8], is_store: bool) -> Result<Tile, Cause> {
        let [low, high, last_byte, last_row, last_of_pitch, x, y, shape] = payload;
        let [width, height, count] = [shape & 0xff, shape >> 8 & 0xff, shape >> 16].map(|it| it as usize + 1);
        let (size, base, row_bytes, pitch) =
            (layout.element_bytes, high << 32 | low, last_byte + 1, last_of_pitch + 1);
        let corner = [x, y].map(|it| i64::from(it as i32));
        let is_plain = !layout.is_transposed && !layout.is_packed;
        let restrictions = [
            (base % 64 == 0, "whose surface is not aligned to 64 bytes"),
            (row_bytes >= 64 && row_bytes % 4 == 0, "whose surface is not 16 or more whole dwords wide"),
            (
                pitch >= row_bytes && pitch % 8 == 0,
                "whose pitch is below the width or no multiple of 8 bytes",
            ),
            (corner[0] * size as i64 % 4 == 0 && width * size % 4 == 0, "that is not made of whole dwords"),
            (width * count * size <= 64 && height <= 32 && count <= 4, "of more than 32 rows of 64 bytes"),
            (
                !layout.is_packed || size < 4 && height * size % 4 == 0 && !layout.is_transposed,
                "that cannot be packed",
            ),
            (!layout.is_transposed || size >= 4 && count == 1, "that cannot be transposed"),
            (!is_store || is_plain && count == 1 && height <= 8, "that cannot be stored"),
        ];
        if let Some((_, broken)) = restrictions.iter().find(|it| !it.0) {
            return Err(Cause::Unsupported(format!("a two-dimensional block {broken}")));
        }
        let surface = [row_bytes as i64 / size as i64, last_row as i64 + 1];
        Ok(Tile { layout, base, pitch, surface, corner, width, height, count })
    }

    /// For each element of the registers in turn, its address. Padding and what lies beyond the surface have none.
    pub(super) fn addresses(&self, register_bytes: usize) -> impl Iterator<Item = Option<u64>> {
        let Layout { element_bytes, is_transposed, is_packed } = self.layout;
        let (along, across) =
            if is_transposed { (self.height, self.width) } else { (self.width, self.height) };
        let (padded, packed) = (along.next_power_of_two(), if is_packed { 4 / element_bytes } else { 1 });
        let block = (padded * across).next_multiple_of(register_bytes / element_bytes);
        (0..self.count * block).map(move |index| {
            let (number, at) = (index / block, index % block);
            let (minor, major) = (at / packed % padded, at / packed / padded * packed + at % packed);
            let (column, row) = if is_transposed { (major, minor) } else { (minor, major) };
            let (x, y) =
                (self.corner[0] + (number * self.width + column) as i64, self.corner[1] + row as i64);
            let is_inside = (0..self.surface[0]).contains(&x) && (0..self.surface[1]).contains(&y);
            let offset = || (y as u64).wrapping_mul(self.pitch).wrapping_add(x as u64 * element_bytes as u64);
            (column < self.width && row < self.height && is_inside).then(|| self.base.wrapping_add(offset()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a surface of 4 rows of 64 bytes, with a pitch of 1,000. A register has 16 bytes, and -1 is no address.
    fn addresses(
        layout: (usize, bool, bool),
        [x, y]: [i32; 2],
        [width, height, count]: [u64; 3],
    ) -> Result<Vec<i64>, Cause> {
        let (element_bytes, is_transposed, is_packed) = layout;
        let shape = (width - 1) | (height - 1) << 8 | (count - 1) << 16;
        let payload = [0, 0, 63, 3, 999, u64::from(x as u32), u64::from(y as u32), shape];
        let tile = Tile::new(Layout { element_bytes, is_transposed, is_packed }, payload, false)?;
        Ok(tile.addresses(16).map(|it| it.map_or(-1, |it| it as i64)).collect())
    }

    #[test]
    fn rows_and_blocks_are_padded_and_edges_cut() {
        for (layout, corner, shape, expected) in [
            ((4, false, false), [1, 0], [3, 2, 1], &[4, 8, 12, -1, 1004, 1008, 1012, -1][..]),
            ((4, false, false), [0, 1], [2, 1, 2], &[1000, 1004, -1, -1, 1008, 1012, -1, -1]),
            ((4, false, false), [15, -1], [2, 2, 1], &[-1, -1, 60, -1]),
            ((4, true, false), [0, 2], [2, 3, 1], &[2000, 3000, -1, -1, 2004, 3004, -1, -1]),
            ((2, false, true), [0, 0], [2, 4, 1], &[0, 1000, 2, 1002, 2000, 3000, 2002, 3002]),
        ] {
            assert_eq!(addresses(layout, corner, shape).unwrap(), expected);
        }
    }

    #[test]
    fn a_broken_restriction_is_undecided() {
        for (layout, corner, shape) in [
            ((2, false, false), [1, 0], [2, 1, 1]),
            ((4, false, false), [0, 0], [16, 1, 2]),
            ((2, true, false), [0, 0], [2, 2, 1]),
            ((4, false, true), [0, 0], [2, 2, 1]),
        ] {
            assert!(matches!(addresses(layout, corner, shape), Err(Cause::Unsupported(_))));
        }
    }
}
