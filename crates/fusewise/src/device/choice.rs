//! Which devices the engine may use.

use std::fmt;
use std::str::FromStr;

use fusewise_devices::DeviceName;

use crate::{Error, Result};

/// More places than this would give some of them no share.
const MOST_DEVICES: usize = 32;

/// `auto`, which is the default, or a list such as `cpu`, `cuda:0` or `cpu,opencl:0,opencl:1`.
///
/// ```
/// let devices: fusewise::Devices = "opencl:0.0, opencl:0.1".parse()?;
/// assert_eq!(devices.to_string(), "opencl:0.0,opencl:0.1");
/// # Ok::<(), fusewise::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Devices {
    names_cpu: bool,
    pub(crate) named: Vec<DeviceName>,
}

impl Devices {
    /// Whether the engine looks for devices itself.
    pub(crate) fn is_auto(&self) -> bool {
        !self.names_cpu && self.named.is_empty()
    }

    /// Why no device is in use, if none is.
    pub(crate) fn why_none(&self) -> &'static str {
        if self.is_auto() { "no GPU is in use" } else { "the settings allow nothing else" }
    }

    /// Whether the CPU may be chosen for work that a device could do.
    pub(crate) fn allows_cpu(&self) -> bool {
        self.names_cpu || self.named.is_empty()
    }
}

impl FromStr for Devices {
    type Err = Error;

    fn from_str(text: &str) -> Result<Devices> {
        let mut devices = Devices::default();
        if text.trim() == "auto" {
            return Ok(devices);
        }
        let refused = |why: &str| Error::value(format!("{text:?}: {why}"));
        for name in text.split(',').map(str::trim) {
            if name == "cpu" {
                devices.names_cpu = true;
                continue;
            }
            let advice = "give one of auto, cpu, cuda:N, opencl:N and opencl:N.CORE, or several with commas between";
            let name = name.parse().map_err(|_| refused(advice))?;
            if devices.named.contains(&name) {
                return Err(refused(&format!("it names {name} twice")));
            } else if devices.named.len() == MOST_DEVICES {
                return Err(refused(&format!("it names more than {MOST_DEVICES} devices")));
            }
            devices.named.push(name);
        }
        Ok(devices)
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpu = self.names_cpu.then(|| "cpu".to_owned());
        let names: Vec<_> = cpu.into_iter().chain(self.named.iter().map(DeviceName::to_string)).collect();
        f.write_str(&if self.is_auto() { "auto".to_owned() } else { names.join(",") })
    }
}
