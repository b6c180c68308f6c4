//! The IR that alias analysis looks pointers up in.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavecheck_check::motion::Ir;
use wavecheck_ir::Module;

/// It is read when it is first needed.
pub(super) struct LazyIr<'a> {
    read: &'a (dyn Fn() -> Module + Sync),
    /// With the index of each symbol.
    module: OnceLock<(Module, FxHashMap<String, u32>)>,
}

impl<'a> LazyIr<'a> {
    pub(super) fn new(read: &'a (dyn Fn() -> Module + Sync)) -> LazyIr<'a> {
        LazyIr { read, module: OnceLock::new() }
    }

    pub(super) fn function(&self, name: &str) -> Option<Ir<'_>> {
        let (module, indices) = self.module.get_or_init(|| {
            let module = (self.read)();
            let indices = module.symbols.iter().map(|it| it.name.clone()).zip(0..).collect();
            (module, indices)
        });
        Some(Ir { module, function: module.function(*indices.get(name)?)? })
    }
}
