//! Options that have no bearing on resources. Each is checked, and carried along for a site's script.

use super::draft::DescDraft;
use crate::job::Carried;
use crate::request::options::values;
use crate::request::{Command, Opt};
use crate::slurm::time;

const STREAMS: [&str; 3] = ["std_in", "std_out", "std_err"];

impl DescDraft<'_> {
    pub(super) fn set_carried(&mut self, option: Opt, text: &str) -> Option<()> {
        let check = |valid: bool| valid.then_some(());
        let (as_text, number) = (|text: &str| Carried::from(text), Carried::Number);
        let file = || as_text(if text.eq_ignore_ascii_case("none") { "/dev/null" } else { text });
        let (field, value) = match option {
            Opt::JobName => ("name", as_text(text)),
            Opt::Output => ("std_out", file()),
            Opt::Error => ("std_err", file()),
            Opt::Input => ("std_in", file()),
            Opt::Chdir => ("work_dir", as_text(text)),
            Opt::Comment => ("comment", as_text(text)),
            Opt::MailUser => ("mail_user", as_text(text)),
            Opt::AcctgFreq if !text.contains(|c: char| c.is_ascii_digit()) && !text.is_empty() => {
                return None;
            }
            Opt::AcctgFreq => ("acctg_freq", as_text(text)),
            Opt::Batch => ("batch_features", as_text(text)),
            Opt::Bb => ("burst_buffer", as_text(text)),
            Opt::Container => ("container", as_text(text)),
            Opt::Context => ("req_context", as_text(text)),
            Opt::Extra => ("extra", as_text(text)),
            Opt::McsLabel => ("mcs_label", as_text(text)),
            Opt::Network => ("network", as_text(text)),
            Opt::Wckey => ("wckey", as_text(text)),
            Opt::TresBind => ("tres_bind", as_text(text)),
            Opt::GpuBind if !values::is_gpu_binding(text) => return None,
            Opt::GpuBind if self.release.gres_after_slash => {
                ("tres_bind", as_text(&format!("gres/gpu:{text}")))
            }
            Opt::GpuBind => ("tres_bind", as_text(&format!("gpu:{text}"))),
            Opt::GpuFreq => ("tres_freq", as_text(&format!("gpu:{text}"))),
            Opt::MailType => {
                let before = self.job.carried.number("mail_type").filter(|_| self.release.mail_types_add_up);
                ("mail_type", number(values::mail_type(text)? | before.unwrap_or(0)))
            }
            Opt::Nice => ("nice", number(values::nice(text)?)),
            Opt::Priority if values::priority(text)? == 0 => return Some(()),
            Opt::Priority => ("priority", number(values::priority(text)?)),
            Opt::DelayBoot => ("delay_boot", number(time::seconds(text)?.into())),
            Opt::Requeue => ("requeue", number(values::one_of(text, &[("", 1), ("expedite", 1)])?)),
            Opt::Immediate if text.is_empty() || values::whole(text)? == 1 => ("immediate", number(1)),
            Opt::Segment => {
                self.segment = Some(values::whole(text).filter(|&nodes| nodes < 0xffff)?);
                ("segment_size", number(self.segment?.into()))
            }
            Opt::Switches => {
                let (count, wait) = text.split_once('@').unwrap_or((text, ""));
                if let Some(seconds) = time::seconds(wait) {
                    self.job.carried.set("wait4switch", number(seconds.into()));
                }
                ("req_switch", number(values::count(count)?.into()))
            }
            Opt::Profile => return check(values::names_a_profile(text)),
            Opt::Signal => return check(values::signal(text).is_some()),
            Opt::OpenMode => return check(text.starts_with(['a', 'A', 't', 'T'])),
            Opt::KillOnInvalidDep => ("bitflags", number(values::one_of(text, &[("yes", 1), ("no", 2)])?)),
            Opt::CpuFreq => {
                let fields = ["cpu_freq_min", "cpu_freq_max", "cpu_freq_gov"];
                for (field, code) in fields.into_iter().zip(values::cpu_frequency(text, self.release)?) {
                    code.into_iter().for_each(|code| self.job.carried.set(field, number(code)));
                }
                return Some(());
            }
            Opt::NoKill => return values::one_of(text, &[("", ()), ("set", ()), ("off", ()), ("no", ())]),
            Opt::WaitAllNodes | Opt::OomKillStep => return check(values::whole(text)? <= 1),
            _ => return Some(()),
        };
        self.job.carried.set(field, value);
        Some(())
    }

    /// The job's name, its folder and its files. `operand` is the script, or the command to run.
    pub(super) fn send_names(&mut self, operand: Option<&str>) {
        let command = self.submission.command;
        if !self.has(Opt::JobName) {
            let name = match (command, operand) {
                _ if self.has(Opt::Wrap) => "wrap",
                (Command::Salloc, _) if self.has(Opt::NoShell) => "no-shell",
                (Command::Salloc, _) => "interactive",
                (_, Some(path)) => path.rsplit('/').next().unwrap_or(path),
                (_, None) => command.name(),
            };
            self.job.carried.set("name", name);
        }
        let has_input = self.has(Opt::Input);
        let carried = &mut self.job.carried;
        if self.job.flags.hold {
            carried.remove("priority");
        }
        if let Some(here) = self.submission.work_dir.as_deref() {
            let folder = carried.text("work_dir").map_or_else(|| here.to_owned(), |to| within(here, to));
            carried.set("work_dir", folder);
        }
        if command != Command::Sbatch {
            return STREAMS.into_iter().for_each(|stream| carried.remove(stream));
        }
        for stream in STREAMS {
            if let Some(file) = carried.text(stream)
                && let Some(folder) = carried.text("work_dir")
            {
                carried.set(stream, within(folder, file));
            }
        }
        if !has_input {
            carried.set("std_in", "/dev/null");
        }
    }
}

fn within(folder: &str, path: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("{folder}/{path}") }
}
