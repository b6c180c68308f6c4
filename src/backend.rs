//! The parts of wavecheck's own back end that serve other compilers.

/// The register allocator. It knows only [`Problem`](crate::model::problem::Problem)s, so it serves any front end and any
/// register file.
///
/// ```
/// use wavecheck::backend::alloc::allocate;
/// use wavecheck::check::{Verdict, check};
/// use wavecheck::model::lanes::WaveSize;
/// use wavecheck::model::problem::*;
///
/// // Two registers of four bytes in each lane, for three values that are live at once.
/// let mut problem = Problem::new(WaveSize::W32, Default::default());
/// let bank = problem.banks.push(Bank::new("r", Layout::Across, 4, 2));
/// let any = Constraint::Class(problem.classes.push(Class::new(4, (0..2).collect())));
/// let [a, b, c] = [(); 3].map(|()| Part::new(problem.values.push(Value::new(bank, 4)), 0, 4));
/// for value in [a, b, c] {
///     problem.push(Kind::Opaque, &[Operand::write(value, any)], &[]);
/// }
/// problem.push(Kind::Opaque, &[Operand::read(b, any), Operand::read(c, any)], &[]);
/// let exit = problem.push(Kind::Branch(Decision::Opaque), &[Operand::read(a, Constraint::Fixed(4))], &[]);
/// problem.end_block();
/// problem.validate_for_allocation()?;
///
/// let allocation = allocate(&problem)?;
/// assert_eq!(allocation.locations(&problem, exit), [Some(Location::Register { bank, offset: 4 })]);
/// assert_eq!(allocation.edits.len(), 2); // `a` is spilled and reloaded
/// assert_eq!(check(&problem, &allocation), Verdict::Holds);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod alloc {
    pub use wavecheck_amd::banks::Caps;
    use wavecheck_driver::alloc::{Format, Options};
    pub use wavecheck_impl::alloc::{AllocError, allocate};

    use crate::amd::target::Target;
    use crate::{Report, Source};

    /// Gives problems in [their text form](crate::model::problem::text) with allocations, which have passed the checker.
    ///
    /// ```
    /// use wavecheck::{Source, backend::alloc};
    ///
    /// let text = "wavecheck-problem 1
    ///     wave 32
    ///     bank v across register-bytes(4) registers(2)
    ///     value %x v bytes(4)
    ///     block entry
    ///       inst def %x:fixed(v0)
    ///       return use %x:fixed(v1)
    ///     end";
    /// assert!(alloc::problems(Source { name: "f.problem", text })?.contains("+ move v1 <- v0"));
    /// # Ok::<(), wavecheck::Report>(())
    /// ```
    pub fn problems(source: Source) -> Result<String, Report> {
        allocated(source, Format::Problems, &Options::default())
    }

    /// Takes the MIR of `llc -stop-before=greedy`, and gives MIR for `llc -start-after=virtregrewriter,2`, which has passed
    /// the checker. `target` is needed only if the MIR names none.
    pub fn mir(source: Source, target: Option<Target>, caps: Caps) -> Result<String, Report> {
        allocated(source, Format::Mir, &Options { target, caps, page: None })
    }

    fn allocated(source: Source, format: Format, options: &Options) -> Result<String, Report> {
        let allocated = wavecheck_driver::alloc::allocate(source, format, options)?.details;
        Ok(allocated.text.expect("only shaders are left out without an error"))
    }
}

/// AMD's assembler, for LLVM's syntax. [`Code::assemble`](crate::Code::assemble) takes either vendor's, and gives diagnostics.
pub mod asm {
    pub use wavecheck_impl::asm::assemble;
}

/// AMD's instructions as bytes.
///
/// ```
/// use wavecheck::amd::isa::{Inst, Operand::Vgpr, decode};
/// use wavecheck::{amd::target::Target, backend::encode::encode, model::lanes::WaveSize};
///
/// let (target, wave, mut code) = (Target::GFX1100, WaveSize::W32, Vec::new());
/// encode(&Inst::build(target, "v_mov_b32", &[Vgpr(1), Vgpr(0)], &[])?, wave, &mut code)?;
/// assert_eq!(decode(target, wave, &code)?.printed(target, wave).to_string(), "v_mov_b32_e32 v1, v0");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod encode {
    pub use wavecheck_impl::encode::{EncodeError, encode};
}

/// The same for Intel, and the algebra of its regions.
pub mod xe {
    /// The assembler, for IGA's syntax.
    pub mod asm {
        pub use wavecheck_impl::xe::asm::assemble;
    }

    /// Instructions as bytes.
    pub mod encode {
        pub use wavecheck_impl::xe::encode::{EncodeError, encode};
    }

    pub use wavecheck_impl::xe::region;
}
