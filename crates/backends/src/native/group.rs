//! A compiler with all the processes that it starts, none of which outlives the compile or this process.

use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use super::lifeline::Lifeline;

/// Low enough to yield to the engine's threads, yet high enough to finish while they keep every core busy.
#[cfg(unix)]
const NICENESS: i32 = 5;

/// Waits for the end of a [`Lifeline`], which comes however this process ends. Then it clears up.
#[cfg(unix)]
const KEEPER: &str = r#"trap '' TERM HUP; read line; kill -TERM 0; command -p rm -rf -- "$1"; kill -KILL 0"#;

/// Dropping it stops them all.
pub(super) struct Group {
    compiler: Child,
    /// The leader of the process group. Until it is reaped, the group's id cannot pass to anyone else.
    keeper: Option<Child>,
    _lifeline: Option<Lifeline>,
}

impl Group {
    /// Starts a command. If this process ends first, `workspace` is removed.
    #[cfg(unix)]
    pub fn start(command: &mut Command, workspace: &Path) -> io::Result<Group> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        let (lifeline, pipe) = Lifeline::new()?;
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER, "fusewise-keeper"]).arg(workspace).env_clear();
        // A group of its own also keeps Ctrl-C away from the compiler.
        keeper.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut keeper = keeper.spawn().ok();
        let leader = keeper.as_ref().map(Child::id);
        if let Some(leader) = leader {
            // Under an emulator `spawn` may return before the keeper has made its group, which the compiler must join.
            // SAFETY: a plain system call, on a child that we have not yet reaped.
            unsafe { libc::setpgid(leader as libc::pid_t, 0) };
        }
        let compiler = command.process_group(leader.unwrap_or(0) as i32).spawn();
        let compiler = compiler.inspect_err(|_| keeper.iter_mut().for_each(stop))?;
        // SAFETY: plain system calls, on this process and on a group whose leader we have not yet reaped.
        unsafe {
            let priority = libc::getpriority(libc::PRIO_PROCESS, 0) + NICENESS;
            libc::setpriority(libc::PRIO_PGRP, leader.unwrap_or(compiler.id()), priority);
        }
        Ok(Group { compiler, keeper, _lifeline: Some(lifeline) })
    }

    #[cfg(not(unix))]
    pub fn start(command: &mut Command, _: &Path) -> io::Result<Group> {
        Ok(Group { compiler: command.spawn()?, keeper: None, _lifeline: None })
    }

    /// The compiler's status, once it has ended.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.compiler.try_wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.keeper.iter_mut().chain([&mut self.compiler]).for_each(stop);
    }
}

/// Stops a child that is still running, with the process group that it leads, if any.
fn stop(child: &mut Child) {
    if let Ok(None) = child.try_wait() {
        #[cfg(unix)]
        // SAFETY: the child is not yet reaped, so no other process can lead a group with its id.
        unsafe {
            libc::killpg(child.id() as libc::pid_t, libc::SIGKILL)
        };
        _ = child.kill();
        _ = child.wait();
    }
}
