//! What a device is, and what it can run.

use std::path::{Path, PathBuf};

use fusewise_ir::Kernel;
use fusewise_model::text::{self, squeezed};
use fusewise_model::{Gpu, Hardware, Link};
use fusewise_ops::DType;

use crate::{DeviceError, DeviceName, Result, driver};

/// How devices are to be used.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Where binaries and calibrations are kept. With none, nothing is.
    pub cache_dir: Option<PathBuf>,
    /// The most bytes to take on a device, if that is less than it has.
    pub memory_limit: Option<usize>,
    /// Chooses groups and tiles as for this card, whatever the device. So a CPU can run the code that a GPU would.
    pub tiles_for: Option<Gpu>,
}

/// A device, as its driver reports it and as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// What users call it.
    pub name: DeviceName,
    /// What its maker calls it.
    pub model: String,
    /// Whether it is the host's own processor.
    pub is_cpu: bool,
    /// Whether it computes in double precision.
    pub has_float64: bool,
    /// Whether it keeps `float32` denormals, and rounds quotients and square roots correctly.
    pub is_exact: bool,
    /// The one-core sub-devices that it offers, if any.
    pub cores: usize,
    /// The bytes of its memory.
    pub memory: usize,
    /// The most bytes in one buffer.
    pub largest_buffer: usize,
    /// A GPU with its link: calibrated if that has been saved, and otherwise estimated from what the driver says.
    pub hardware: Hardware,
}

/// Every whole device, those of CUDA first. The first call loads the drivers that are installed.
pub fn list(settings: &Settings) -> Vec<Description> {
    driver::list().into_iter().map(|description| description.under(settings)).collect()
}

impl Description {
    /// Its multiprocessors and memory.
    pub fn gpu(&self) -> &Gpu {
        self.hardware.gpu().expect("a device is described as a GPU")
    }

    /// Its connection to the host.
    pub fn link(&self) -> &Link {
        self.hardware.link.as_ref().unwrap_or(&Link::PCIE_3)
    }

    /// Fails if the device lacks something that the kernel needs.
    pub fn supports(&self, kernel: &Kernel) -> Result<()> {
        let bodies = kernel.pieces.iter().map(|piece| &piece.body);
        let mut dtypes = bodies
            .flat_map(|body| body.inputs.iter().copied().chain(body.instructions.iter().map(|step| step.0)))
            .chain(kernel.outputs.iter().map(|output| output.dtype))
            .chain(kernel.product.iter().map(|product| product.dtype));
        if !self.has_float64 && dtypes.any(|dtype| dtype.component() == DType::Float64) {
            return Err(self.unsupported("it has no float64"));
        }
        Ok(())
    }

    pub(crate) fn unsupported(&self, why: impl Into<String>) -> DeviceError {
        DeviceError::Unsupported { device: self.name, why: why.into() }
    }

    /// Devices of one model, driver and size share a calibration.
    pub(crate) fn calibration_path(&self, settings: &Settings) -> Option<PathBuf> {
        let (driver, part) = (self.name.driver, if self.name.core.is_some() { "-core" } else { "" });
        let file = format!("{driver:?}-{}{part}.toml", squeezed(&self.model)).to_lowercase();
        Some(settings.cache_dir.as_ref()?.join("devices").join(file))
    }

    /// With the settings' limit and any calibration. A file that cannot be read is passed over.
    pub(crate) fn under(mut self, settings: &Settings) -> Description {
        self.memory = self.memory.min(settings.memory_limit.unwrap_or(usize::MAX));
        self.largest_buffer = self.largest_buffer.min(self.memory);
        if let Some(Ok(hardware)) = self.calibration(settings) {
            self.hardware = hardware;
        }
        self
    }

    /// A warning, if a calibration has been saved for it and cannot be used.
    pub fn ignored_calibration(&self, settings: &Settings) -> Option<String> {
        let (cause, name) = (self.calibration(settings)?.err()?, self.name);
        let advice = format!("Estimates serve instead: run `fusewise calibrate --device {name}`, or delete the file");
        Some(format!("ignoring the calibration in {cause}. {advice}"))
    }

    fn calibration(&self, settings: &Settings) -> Option<Result<Hardware, String>> {
        self.calibration_path(settings).filter(|path| path.is_file()).map(|path| self.read_calibration(&path))
    }

    /// A failure names the file first.
    fn read_calibration(&self, path: &Path) -> Result<Hardware, String> {
        let origin = path.display().to_string();
        let written = text::read_up_to(path, Hardware::MOST_MEGABYTES).map_err(|error| format!("{origin}: {error}"))?;
        let saved = Hardware::parse(&written, &origin).map_err(|error| error.to_string())?;
        // The link's figures come last, so a file that has been cut short lacks one of them.
        let is_given = |key| written.lines().any(|line| squeezed(line).starts_with(&squeezed(key)));
        if let Some(missing) = Link::PARAMETERS.iter().find(|parameter| !is_given(parameter.key)) {
            return Err(format!("{origin}: {} is missing", missing.key));
        }
        let fits = saved.gpu().is_some_and(|gpu| gpu.sm_count == self.gpu().sm_count);
        fits.then_some(saved).ok_or_else(|| format!("{origin}: it was made on a device of another size"))
    }
}
