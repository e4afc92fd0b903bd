//! Finds and runs the system's C compiler.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use super::group::Group;
use super::privacy::read_at_most;
use super::workspace::Workspace;
use crate::render::Source;

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How much of the compiler's complaint is kept.
const MESSAGE_BYTES: u64 = 2000;
/// A compiler that writes this much, as code or as complaints, has run away. The largest kernels take a hundredth of it.
const MOST_OUTPUT: u64 = 32 << 20;

pub(super) struct Compiler {
    program: PathBuf,
    arguments: Vec<String>,
    /// Changes when the command does, or when a program that it names is replaced.
    pub identity: String,
}

impl Compiler {
    /// Looks the command up without running it, so that using the disk cache starts no process.
    pub fn find(command: &str) -> Result<Compiler, String> {
        let mut words = command.split_whitespace();
        let name = words.next().ok_or("the C compiler's command is empty")?;
        let program = locate(name).ok_or_else(|| format!("cannot find the C compiler `{name}`"))?;
        let mut identity = format!("{} {} {command}", env::consts::ARCH, env::consts::OS);
        // A launcher such as ccache names the real compiler in a later word.
        for file in command.split_whitespace().filter_map(locate).filter_map(|path| path.metadata().ok()) {
            identity += &format!(" {}@{}", file.len(), file.mtime());
        }
        Ok(Compiler { program, arguments: words.map(String::from).collect(), identity })
    }

    /// Builds a shared object from the workspace's file, which holds `source`. Gives up once `cancelled` says so.
    pub fn build(
        &self,
        source: &Source,
        workspace: &Workspace,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>, String> {
        let [object, log] = ["kernel.so", "log"].map(|name| workspace.path().join(name));
        let start = || -> io::Result<Group> {
            let mut command = Command::new(&self.program);
            command.args(&self.arguments).args(&source.flags).args(["-pipe", "-shared", "-fPIC", "-o"]);
            command.args([&object, &workspace.file]).arg("-lm").env("TMPDIR", workspace.path());
            // Holding none of our pipes, it cannot keep whoever reads them waiting after we exit.
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
            Group::start(&mut command, workspace.path())
        };
        let name = self.program.display();
        let group = start().map_err(|error| format!("cannot run `{name}`: {error}"))?;
        let has_run_away = || [&object, &log].iter().any(|path| path.metadata().is_ok_and(|it| it.len() > MOST_OUTPUT));
        supervise(group, TIME_LIMIT, &|| cancelled() || has_run_away()).map_err(|outcome| {
            let mut message = Vec::new();
            _ = File::open(&log).and_then(|log| log.take(MESSAGE_BYTES).read_to_end(&mut message));
            format!("`{name}` {outcome}\n{}", String::from_utf8_lossy(&message)).trim_end().to_owned()
        })?;
        let binary = File::open(&object).and_then(|file| read_at_most(&file, MOST_OUTPUT));
        binary.map_err(|error| format!("`{name}` produced no code: {error}"))
    }
}

fn locate(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    let found = if name.contains('/') {
        Some(PathBuf::from(name)).filter(is_program)
    } else {
        let search = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        env::split_paths(&search).map(|directory| directory.join(name)).find(is_program)
    };
    std::path::absolute(found?).ok()
}

fn supervise(mut group: Group, limit: Duration, cancelled: &dyn Fn() -> bool) -> Result<(), String> {
    let started = Instant::now();
    loop {
        match group.status() {
            Ok(Some(status)) if !status.success() => return Err(format!("failed ({status})")),
            // A host that ignores SIGCHLD loses the status. A failed link leaves no output, which tells us instead.
            Ok(Some(_)) | Err(_) => return Ok(()),
            Ok(None) if cancelled() || started.elapsed() > limit => {
                return Err(format!("was stopped after {:.0?}", started.elapsed()));
            }
            Ok(None) => thread::sleep(POLL_INTERVAL),
        }
    }
}

#[cfg(unix)]
#[test]
fn a_compiler_that_hangs_is_stopped_at_the_limit() {
    let workspace = tempfile::tempdir().unwrap();
    let group = Group::start(Command::new("sleep").arg("600"), workspace.path()).unwrap();
    assert!(supervise(group, Duration::from_millis(20), &|| false).unwrap_err().starts_with("was stopped after"));
}
