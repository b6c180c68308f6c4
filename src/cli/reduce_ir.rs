use super::reduce::Reduce;
pub(super) fn reduce(_: &Reduce) -> anyhow::Result<wavecheck::report::Status> {
    anyhow::bail!("x")
}
