//! Keeps Ctrl-C from the threads and programs that a driver starts.
//!
//! A terminal sends it to all of a process's children, and PoCL aborts the process if its linker is stopped.

/// While this lives, `SIGINT` is blocked on this thread, and so for good in whatever the thread starts.
pub(super) struct Shelter {
    #[cfg(unix)]
    earlier: libc::sigset_t,
}

impl Shelter {
    #[cfg(unix)]
    pub fn new() -> Shelter {
        // SAFETY: a set of signals is plain data, and each call gets valid pointers to one.
        unsafe {
            let (mut blocked, mut earlier) = std::mem::zeroed();
            libc::sigemptyset(&mut blocked);
            libc::sigaddset(&mut blocked, libc::SIGINT);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut earlier);
            Shelter { earlier }
        }
    }

    #[cfg(not(unix))]
    pub fn new() -> Shelter {
        Shelter {}
    }
}

#[cfg(unix)]
impl Drop for Shelter {
    fn drop(&mut self) {
        // SAFETY: it puts back the mask that `new` read.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.earlier, std::ptr::null_mut()) };
    }
}
