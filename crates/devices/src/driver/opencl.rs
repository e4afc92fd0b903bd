//! OpenCL 1.2, through the system's loader.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use fusewise_backends::Language;
use fusewise_model::{Bytes, Hertz};
use opencl3::command_queue::{self, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{self, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device, SubDevice};
use opencl3::error_codes::{self, ClError};
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::{self, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_NON_BLOCKING, cl_event};

use super::estimate::{self, Reported};
use super::shelter::Shelter;
use super::{Abilities, Command, Driver, ENTRY, Object, Signal, own};
use crate::{Description, DeviceError, DeviceName, DriverKind, Result};

/// The devices of all platforms that can compile.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let _shelter = Shelter::new();
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let ids =
        platforms.iter().flat_map(|platform| platform.get_devices(device::CL_DEVICE_TYPE_ALL).unwrap_or_default());
    ids.map(Device::new).filter(|device| device.compiler_available().unwrap_or(false)).collect()
});

/// Each device is divided once, so that a name always means the same core.
static CORES: Mutex<BTreeMap<usize, Vec<SubDevice>>> = Mutex::new(BTreeMap::new());

pub fn list() -> Vec<Description> {
    let name = |index| DeviceName { driver: DriverKind::OpenCl, index, core: None };
    DEVICES.iter().enumerate().map(|(index, device)| describe(name(index), device)).collect()
}

pub fn open(name: DeviceName) -> Result<Option<(Description, Box<dyn Driver>)>> {
    let _shelter = Shelter::new();
    let Some(device) = find(name) else { return Ok(None) };
    let description = describe(name, &device);
    let context = Context::from_device(&device).map_err(failure(name, "clCreateContext"))?;
    let queue = || {
        // SAFETY: the device is the context's own.
        unsafe { CommandQueue::create(&context, device.id(), CL_QUEUE_PROFILING_ENABLE) }
            .map_err(failure(name, "clCreateCommandQueue"))
    };
    let rounds = device.single_fp_config().unwrap_or(0) & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let options = if rounds { "-w -cl-fp32-correctly-rounded-divide-sqrt" } else { "-w" };
    Ok(Some((description, Box::new(OpenCl { queues: [queue()?, queue()?, queue()?], context, name, device, options }))))
}

fn find(name: DeviceName) -> Option<Device> {
    let whole = *DEVICES.get(name.index)?;
    let Some(core) = name.core else { return Some(whole) };
    let mut divided = CORES.lock().unwrap_or_else(PoisonError::into_inner);
    let cores = divided
        .entry(name.index)
        .or_insert_with(|| whole.create_sub_devices(&[device::CL_DEVICE_PARTITION_EQUALLY, 1, 0]).unwrap_or_default());
    Some(Device::new(cores.get(core)?.id()))
}

fn describe(name: DeviceName, device: &Device) -> Description {
    const EXACT: u64 = device::CL_FP_DENORM | device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    let model = device.name().unwrap_or_default().trim().to_owned();
    // A simulator claims to be of every type, and is best treated as the GPU that it stands for.
    let is_cpu = device.dev_type().unwrap_or(0) & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU) == CL_DEVICE_TYPE_CPU;
    let reported = Reported {
        units: device.max_compute_units().unwrap_or(1),
        clock: Hertz(f64::from(device.max_clock_frequency().unwrap_or(0)) * 1e6),
        cache: Bytes(device.global_mem_cache_size().unwrap_or(0) as f64),
        bandwidth: None,
    };
    let capability = || device.compute_capability_major_nv().ok().zip(device.compute_capability_minor_nv().ok());
    let hardware = if is_cpu {
        estimate::processor(&model, &reported)
    } else {
        let architecture = capability().map_or(estimate::other_architecture(&model), estimate::nvidia_architecture);
        estimate::card(&model, architecture, &reported)
    };
    let divides = device.partition_properties().unwrap_or_default().contains(&device::CL_DEVICE_PARTITION_EQUALLY);
    Description {
        has_float64: has_extension(device, "cl_khr_fp64"),
        is_exact: device.single_fp_config().unwrap_or(0) & EXACT == EXACT,
        cores: if divides && name.core.is_none() { reported.units as usize } else { 0 },
        memory: device.global_mem_size().unwrap_or(0) as usize,
        largest_buffer: device.max_mem_alloc_size().unwrap_or(0) as usize,
        name,
        model,
        is_cpu,
        hardware,
    }
}

fn has_extension(device: &Device, name: &str) -> bool {
    device.extensions().is_ok_and(|all| all.split_whitespace().any(|one| one == name))
}

fn failure<E: Into<ClError>>(device: DeviceName, call: &'static str) -> impl Fn(E) -> DeviceError {
    move |error| match error.into() {
        // Drivers may put off finding room for a buffer until a command uses it.
        ClError(error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE) => DeviceError::OutOfMemory { device, bytes: 0 },
        error => DeviceError::Driver { device, call, code: error.to_string() },
    }
}

struct OpenCl {
    queues: [CommandQueue; 3],
    context: Context,
    name: DeviceName,
    device: Device,
    options: &'static str,
}

impl OpenCl {
    /// A kernel holds its arguments, so it is locked from setting them until it has been queued.
    fn kernel(&self, program: &mut Program) -> Result<Box<Object>> {
        if let Err(error) = program.build(&[self.device.id()], self.options) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(DeviceError::Build { device: self.name, log: format!("{error} {}", log.trim()) });
        }
        let kernel = Kernel::create(program, &ENTRY.to_string_lossy()).map_err(failure(self.name, "clCreateKernel"))?;
        Ok(Box::new(Mutex::new(kernel)))
    }

    /// # Safety
    /// As for [`Driver::submit`].
    unsafe fn enqueue(&self, command: &Command<'_>, after: &[cl_event]) -> Result<cl_event, i32> {
        use command_queue::{enqueue_copy_buffer, enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_write_buffer};
        let queue = self.queues[command.queue() as usize].get();
        let (count, after) = (after.len() as u32, if after.is_empty() { null() } else { after.as_ptr() });
        let memory = |object: &Object| own::<Buffer<u8>>(object).get();
        // SAFETY: every handle is alive and of this context, and the caller vouches for the bytes.
        unsafe {
            match *command {
                Command::Upload { to, from, bytes } => {
                    enqueue_write_buffer(queue, memory(to.0), CL_NON_BLOCKING, to.1, bytes, from.cast(), count, after)
                }
                Command::Download { from, to, bytes } => {
                    enqueue_read_buffer(queue, memory(from.0), CL_NON_BLOCKING, from.1, bytes, to.cast(), count, after)
                }
                Command::Copy { to, from, bytes } => {
                    enqueue_copy_buffer(queue, memory(from.0), memory(to.0), from.1, to.1, bytes, count, after)
                }
                Command::Launch { kernel, groups, threads, buffers, values } => {
                    let kernel = own::<Mutex<Kernel>>(kernel).lock().unwrap_or_else(PoisonError::into_inner);
                    for (number, &buffer) in buffers.iter().enumerate() {
                        kernel.set_arg(number as u32, &memory(buffer)).map_err(|error| error.0)?;
                    }
                    if !values.is_empty() {
                        let last = buffers.len() as u32;
                        kernel::set_kernel_arg(kernel.get(), last, values.len(), values.as_ptr().cast())?;
                    }
                    enqueue_nd_range_kernel(queue, kernel.get(), 1, null(), &(groups * threads), &threads, count, after)
                }
            }
        }
    }
}

impl Driver for OpenCl {
    fn abilities(&self) -> Abilities {
        Abilities {
            language: Language::OpenCl,
            has_wide_atomics: has_extension(&self.device, "cl_khr_int64_base_atomics"),
            argument_bytes: self.device.max_parameter_size().unwrap_or(256),
            threads_per_group: self.device.max_work_group_size().unwrap_or(1),
            local_bytes: self.device.local_mem_size().unwrap_or(0) as usize,
        }
    }

    fn compiler(&self) -> String {
        let facts = [self.device.name(), self.device.version(), self.device.driver_version()];
        format!("OpenCL {} {}", facts.map(Result::unwrap_or_default).join(" "), self.options)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Object>> {
        // SAFETY: no memory of the host's is named.
        match unsafe { Buffer::<u8>::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut()) } {
            Ok(buffer) => Ok(Box::new(buffer)),
            Err(_) => Err(DeviceError::OutOfMemory { device: self.name, bytes }),
        }
    }

    fn build(&self, source: &str, wants_binary: bool) -> Result<(Box<Object>, Option<Vec<u8>>)> {
        let _shelter = Shelter::new();
        let attempt = || {
            let mut program = Program::create_from_source(&self.context, source)
                .map_err(failure(self.name, "clCreateProgramWithSource"))?;
            Ok((self.kernel(&mut program)?, program))
        };
        // A driver that is built on LLVM removes its temporary files at Ctrl-C, which fails a build of sound source.
        let (kernel, program) = attempt().or_else(|_: DeviceError| attempt())?;
        let binary = wants_binary.then(|| program.get_binaries().ok()?.pop()).flatten();
        Ok((kernel, binary.filter(|binary| !binary.is_empty())))
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Box<Object>> {
        let _shelter = Shelter::new();
        // SAFETY: the device is the context's own.
        let program = unsafe { Program::create_from_binary(&self.context, &[self.device.id()], &[binary]) };
        self.kernel(&mut program.map_err(failure(self.name, "clCreateProgramWithBinary"))?)
    }

    unsafe fn submit(&self, command: Command<'_>, after: &[&dyn Signal]) -> Result<Box<dyn Signal>> {
        let after: Vec<_> = after.iter().map(|&signal| own::<Queued>(signal).event.get()).collect();
        let queued = Instant::now();
        // SAFETY: the caller's promise.
        let event = Event::new(unsafe { self.enqueue(&command, &after) }.map_err(failure(self.name, "clEnqueue"))?);
        // The command is queued either way, and a wait for it flushes again and reports the fault.
        _ = self.queues[command.queue() as usize].flush();
        Ok(Box::new(Queued { event, queued, device: self.name }))
    }
}

struct Queued {
    event: Event,
    queued: Instant,
    device: DeviceName,
}

impl Signal for Queued {
    fn wait(&self) -> Result<()> {
        self.event.wait().map_err(failure(self.device, "clWaitForEvents"))
    }

    fn is_done(&self) -> bool {
        self.event.command_execution_status().map_or(true, |status| status.0 <= CL_COMPLETE)
    }

    fn span(&self) -> Result<Range<Instant>> {
        let fail = failure::<ClError>(self.device, "clGetEventProfilingInfo");
        let queued = self.event.profiling_command_queued().map_err(&fail)?;
        let on_host = |time: u64| self.queued + Duration::from_nanos(time.saturating_sub(queued));
        let (start, end) = (self.event.profiling_command_start(), self.event.profiling_command_end());
        Ok(on_host(start.map_err(&fail)?)..on_host(end.map_err(&fail)?))
    }
}
