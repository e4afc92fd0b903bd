//! `fusewise devices`.

use fusewise::DeviceDescription;
use fusewise_model::Bytes;
use fusewise_page::{Column, Table};

use crate::Answer;

pub(crate) fn run() -> Answer {
    let (host, settings, devices) = (fusewise::hardware(), fusewise::settings()?, fusewise::devices()?);
    let columns = ["name", "model", "memory", "float64", "link", "under auto"];
    let mut table = Table::new(columns.map(Column::text));
    let memory = host.cpu().map(|machine| machine.memory.capacity).unwrap_or_default();
    let cpu = format!("{}, {} threads", host.name, settings.threads);
    table.row(["cpu", &cpu, &memory.to_string(), "yes", "", "used"].map(Into::into));
    for device in &devices {
        let link = format!("{}/s, {}", Bytes(device.link().bandwidth.0), device.link().latency);
        let (name, memory) = (device.name.to_string(), Bytes(device.memory as f64).to_string());
        let float64 = if device.has_float64 { "yes" } else { "no" };
        let auto = fusewise::passed_over(device, &devices).map_or("used".into(), |why| format!("passed over: {why}"));
        table.row([&*name, &device.model, &memory, float64, &link, &auto].map(Into::into));
    }
    let cores = |device: &DeviceDescription| {
        let last = device.cores.checked_sub(1)?;
        Some(format!("The cores of {0} are {0}.0 to {0}.{last}.", device.name))
    };
    let absent = devices.is_empty().then(|| "No OpenCL or CUDA device was found.".to_owned());
    let chosen = format!("FUSEWISE_DEVICE is {}, and FUSEWISE_SPLIT is {}.", settings.devices, settings.split.name());
    let saved = fusewise_devices::Settings { cache_dir: fusewise::cache_directory(), ..Default::default() };
    let ignored =
        devices.iter().filter_map(|device| Some(format!("Warning: {}.", device.ignored_calibration(&saved)?)));
    let notes = absent.into_iter().chain(devices.iter().filter_map(cores)).chain([chosen]);
    let notes: Vec<_> = notes.chain(ignored).collect();
    Ok(format!("{}\n\n{}", table.to_string().trim_end(), notes.join("\n")))
}
