//! Gives a module of SPIR-V what GLSL cannot say: several entry points, and IEEE's rules for floats of two widths.

const HEADER_WORDS: usize = 5;
const NAME: u32 = 5;
const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const CAPABILITY: u32 = 17;
const FUNCTION: u32 = 54;
const FUNCTION_END: u32 = 56;
/// `DenormPreserve`, `SignedZeroInfNanPreserve` and `RoundingModeRTE`: each execution mode, and its capability.
const FLOAT_CONTROLS: [[u32; 2]; 3] = [[4459, 4464], [4461, 4466], [4462, 4467]];

/// An opcode and its operands.
type Instruction = (u32, Vec<u32>);

fn instructions(mut words: &[u32]) -> Option<Vec<Instruction>> {
    let mut all = Vec::new();
    while let Some(&first) = words.first() {
        let own;
        (own, words) = words.split_at_checked((first >> 16) as usize)?;
        all.push((first & 0xffff, own.get(1..)?.to_vec()));
    }
    Some(all)
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// With a zero at its end, and more to fill the word.
fn literal(text: &str) -> Vec<u32> {
    words_of(format!("{text}\0\0\0\0").as_bytes())
}

/// glslang's `module` with these functions as its entry points, in place of the `main` that calls them.
pub(super) fn with_entry_points(module: &[u8], names: &[String]) -> Option<Vec<u8>> {
    let words = words_of(module);
    let (header, body) = words.split_at_checked(HEADER_WORDS)?;
    let given = instructions(body)?;
    let id_of = |name: &str| {
        let spelled = literal(name);
        given.iter().find(|it| it.0 == NAME && it.1.get(1..) == Some(&spelled)).map(|it| it.1[0])
    };
    let main = id_of("main")?;
    // glslang names a function by its signature.
    let ids = names.iter().map(|name| id_of(&format!("{name}("))).collect::<Option<Vec<u32>>>()?;
    let mut made = Vec::from_iter(FLOAT_CONTROLS.map(|[_, capability]| (CAPABILITY, vec![capability])));
    let mut is_in_main = false;
    for (opcode, operands) in &given {
        match (*opcode, &operands[..]) {
            (ENTRY_POINT, [model, _, rest @ ..]) => {
                let variables = rest.get(literal("main").len()..)?;
                let entry = |(&id, name): (&u32, &String)| {
                    (ENTRY_POINT, [&[*model, id], &*literal(name), variables].concat())
                };
                made.extend(ids.iter().zip(names).map(entry));
            }
            (EXECUTION_MODE, [_, size @ ..]) => {
                let floats =
                    FLOAT_CONTROLS.iter().flat_map(|&[mode, _]| [16, 32].map(|width| vec![mode, width]));
                for mode in floats.chain([size.to_vec()]) {
                    made.extend(ids.iter().map(|&id| (EXECUTION_MODE, [&[id], &*mode].concat())));
                }
            }
            (NAME, &[id, ..]) if id == main => {}
            (FUNCTION, &[_, id, ..]) if id == main => is_in_main = true,
            _ if is_in_main => is_in_main = *opcode != FUNCTION_END,
            _ => made.push((*opcode, operands.clone())),
        }
    }
    let encoded = made.into_iter().flat_map(|(opcode, operands)| {
        std::iter::once((operands.len() as u32 + 1) << 16 | opcode).chain(operands)
    });
    Some(header.iter().copied().chain(encoded).flat_map(u32::to_le_bytes).collect())
}
