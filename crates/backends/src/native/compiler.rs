//! Finds and runs the system's C compiler.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, UNIX_EPOCH};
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

const USUAL_NAMES: [&str; 3] = ["cc", "gcc", "clang"];

/// The name of the system's C compiler, if it has one. Nothing is run.
pub fn system_compiler() -> Option<&'static str> {
    USUAL_NAMES.into_iter().find(|name| locate(name).is_some())
}

pub(super) struct Compiler {
    program: PathBuf,
    arguments: Vec<String>,
    /// Changes when the command does, or when a program that it names is replaced.
    pub identity: String,
}

impl Compiler {
    /// Looks the command up without running it, so that using the disk cache starts no process.
    pub fn find(command: &str) -> Result<Compiler, String> {
        // A path may have spaces in it, if it is the whole command.
        let words = if locate(command).is_some() { vec![command] } else { command.split_whitespace().collect() };
        let (name, arguments) = words.split_first().ok_or("the C compiler's command is empty")?;
        let program = locate(name).ok_or_else(|| format!("cannot find the C compiler `{name}`"))?;
        let mut identity = format!("{} {} {command}", env::consts::ARCH, env::consts::OS);
        // A launcher such as ccache names the real compiler in a later word.
        for file in words.iter().filter_map(|word| locate(word)?.metadata().ok()) {
            let changed = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            identity += &format!(" {}@{}", file.len(), changed.unwrap_or_default().as_secs());
        }
        Ok(Compiler { program, arguments: arguments.iter().map(|&word| word.into()).collect(), identity })
    }

    /// The command, before any of a kernel's own arguments.
    fn command(&self, workspace: &Path) -> Command {
        let mut command = Command::new(&self.program);
        if self.program.file_stem().is_none_or(|name| name != "zig") {
            command.args(&self.arguments);
            return command;
        }
        // Zig would otherwise compile for this very CPU, and keep a cache of its own that nothing bounds.
        command.args(["cc", "-mcpu=baseline"]).args(self.arguments.iter().skip_while(|&word| word == "cc"));
        command.envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|name| (name, workspace.join("zig"))));
        if cfg!(target_os = "linux") {
            // It would first build a C library to link with. The few functions that kernels call are in this process.
            command.arg("-nostdlib");
        }
        command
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
            let mut command = self.command(workspace.path());
            command.args(&source.flags).args(cfg!(unix).then_some("-fPIC")).args(["-pipe", "-shared", "-o"]);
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
    let found = if name.contains(std::path::is_separator) {
        program_at(name.into())
    } else {
        let search = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        env::split_paths(&search).find_map(|directory| program_at(directory.join(name)))
    };
    std::path::absolute(found?).ok()
}

#[cfg(unix)]
fn program_at(path: PathBuf) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0).then_some(path)
}

#[cfg(not(unix))]
fn program_at(path: PathBuf) -> Option<PathBuf> {
    [path.with_extension(env::consts::EXE_EXTENSION), path].into_iter().find(|path| path.is_file())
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
