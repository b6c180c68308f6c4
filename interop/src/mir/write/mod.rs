//! Prints a function with an allocation applied, as llc expects it after `virtregrewriter`.

mod header;
mod lines;
mod live;
mod print;
mod whole_wave;

use wavecheck_amd::machine::lower::LowerError;
use wavecheck_core::problem::Allocation;

use super::Lowered;
use lines::Code;

impl Lowered<'_> {
    /// The function's document, to go into [`super::Module::with_functions`]. `allocation` must be a
    /// valid one of [`Lowered::problem`].
    pub fn write(&self, allocation: &Allocation) -> Result<String, LowerError> {
        let code = Code::new(self, allocation)?;
        let mut out = String::with_capacity(self.function.text.len());
        out.push('\n');
        for field in &self.function.fields {
            match field.key {
                "body" => code.print(&mut out),
                _ => header::print_field(&code, *field, &mut out),
            }
        }
        header::print_missing(&code, &mut out);
        Ok(out)
    }
}
