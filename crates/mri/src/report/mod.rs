//! One page that shows a simulation: its images, its k-space and its sequence.

mod outline;
mod picture;

use std::ops::Range;

use fusewise_page::{Axis, Page, Plot};
use num_complex::Complex64;
use outline::Outline;
use picture::picture;

use crate::error::ensure;
use crate::sequence::Channel;
use crate::{Encoding, GAMMA, Images, Phantom, Result, Sequence, Time, Trajectory};

const MOST_SLICES: usize = 12;
const MOST_PATH_POINTS: usize = 40_000;

/// The width of a plot across the page, and the height of one of a sequence's lanes.
const LANE: (f64, f64) = (1110.0, 110.0);

/// What a page is drawn from.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// What was played.
    pub sequence: &'a Sequence,
    /// The sequence's own.
    pub trajectory: &'a Trajectory,
    /// What it was played on.
    pub phantom: &'a Phantom,
    /// What was received.
    pub signal: &'a [Complex64],
    /// What was made of that, if the sequence encodes an image.
    pub images: Option<&'a Images>,
}

impl Report<'_> {
    /// The text of an HTML file that needs no other.
    pub fn html(&self, title: &str) -> Result<String> {
        let Report { sequence, phantom, signal, .. } = *self;
        ensure!(signal.len() == self.trajectory.k.len(), "the signal is not that of this sequence");
        let mut page = Page::new(title);
        page.style(picture::STYLE).figures([
            (sequence.duration().to_string(), "duration"),
            (sequence.blocks().len().to_string(), "blocks"),
            (signal.len().to_string(), "samples"),
            (phantom.len().to_string(), "spins"),
        ]);
        for warning in sequence.warnings.iter().chain(&phantom.warnings) {
            page.note(warning);
        }
        page.heading("Image");
        match self.images {
            Some(images) => self.draw_images(&mut page, images),
            None => drop(page.paragraph("The samples do not spread along two axes of k-space, so there is no image.")),
        }
        if !signal.is_empty() {
            page.heading("k-space").plot(&self.path());
            self.images.into_iter().for_each(|images| self.draw_k_space(&mut page, &images.encoding));
            page.plot(&self.signal_plot());
        }
        let whole = Time::ZERO..sequence.duration();
        if let Some(shot) = sequence.first_shot().filter(|shot| *shot != whole) {
            draw_sequence(page.heading("The first readouts"), sequence, shot);
        }
        draw_sequence(page.heading("The whole sequence"), sequence, whole);
        Ok(page.to_string())
    }

    fn draw_images(&self, page: &mut Page, images: &Images) {
        let Encoding { plane, field_of_view: [width, height], matrix: [columns, rows] } = images.encoding;
        let mut draw = |values: &[f64], peak: f64, caption: &str| {
            page.push(picture(
                &values.iter().map(|value| value / peak).collect::<Vec<_>>(),
                columns,
                width / height,
                caption,
            ));
        };
        let density = density_map(self.phantom, &images.encoding);
        draw(&density, largest(density.iter().copied()), "The phantom's density, projected onto the plane");
        let peak = largest(images.pixels.iter().map(|pixel| pixel.norm()));
        let stride = images.slices().len().div_ceil(MOST_SLICES).max(1);
        for (pixels, centre) in images.slices().zip(&self.trajectory.slices).step_by(stride) {
            let [x, y, z] = centre.map(|metres| 1e3 * metres);
            let caption = format!("The image of the slice through ({x:.2}, {y:.2}, {z:.2}) mm");
            draw(&pixels.iter().map(|pixel| pixel.norm()).collect::<Vec<_>>(), peak, &caption);
        }
        let ([across, up], width, height) = (plane.map(|axis| axis.name()), 1e3 * width, 1e3 * height);
        page.note(&format!(
            "{columns} x {rows} pixels over {width:.1} x {height:.1} mm, with {across} to the right and {up} upwards."
        ));
    }

    /// The middle slice's samples, by the logarithm of their size.
    fn draw_k_space(&self, page: &mut Page, encoding: &Encoding) {
        const DECADES: f64 = 4.0;
        let ([columns, rows], mut sizes) = (encoding.matrix, vec![0.0f64; encoding.matrix[0] * encoding.matrix[1]]);
        for sample in self.middle_slice().flatten() {
            let Some(place) = encoding.place(self.trajectory.k[sample]) else { continue };
            // Samples lie on whole or on half cycles, and rounding must not part those of one line.
            let [column, row] = [0, 1].map(|side| (place[side] + (encoding.matrix[side] / 2) as f64 + 0.25) as usize);
            let size = &mut sizes[row.min(rows - 1) * columns + column.min(columns - 1)];
            *size = size.max(self.signal[sample].norm());
        }
        let peak = largest(sizes.iter().copied());
        let shades: Vec<f64> = sizes.iter().map(|size| 1.0 + (size / peak).log10() / DECADES).collect();
        page.push(picture(
            &shades,
            columns,
            columns as f64 / rows as f64,
            "The size of the samples, over four decades",
        ));
    }

    fn middle_slice(&self) -> impl Iterator<Item = Range<usize>> {
        let readouts =
            self.trajectory.readouts.iter().filter(|readout| readout.slice == self.trajectory.slices.len() / 2);
        readouts.map(|readout| readout.samples.clone())
    }

    fn path(&self) -> Plot {
        let plane = self.images.map_or([crate::Axis::X, crate::Axis::Y], |images| images.encoding.plane);
        let [across, up] = plane.map(|axis| Axis::linear(&format!("k{} (1/m)", axis.name())));
        let mut plot = Plot::new("Trajectory, with its first readout marked", across, up).sized(480.0, 400.0);
        // Thinning a long readout would cut its corners, so whole readouts are left out instead.
        let stride = self.middle_slice().map(|samples| samples.len()).sum::<usize>().div_ceil(MOST_PATH_POINTS).max(1);
        let points = |samples: Range<usize>| {
            let points = self.trajectory.k[samples.clone()].iter().step_by(samples.len().div_ceil(MOST_PATH_POINTS));
            points.map(|k| (k[plane[0] as usize], k[plane[1] as usize]))
        };
        for samples in self.middle_slice().step_by(stride).take(2000) {
            plot = if samples.len() == 1 { plot.points("", points(samples)) } else { plot.line("", points(samples)) };
        }
        self.middle_slice().take(1).fold(plot, |plot, samples| plot.line("first", points(samples)))
    }

    fn signal_plot(&self) -> Plot {
        let mut outline = Outline::new(self.signal.len() as f64);
        self.signal.iter().enumerate().for_each(|(sample, value)| outline.add((sample as f64, value.norm())));
        Plot::new("Signal", Axis::linear("sample"), Axis::linear("size")).wide().line("", outline.points())
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::MIN_POSITIVE, f64::max)
}

/// The mean density of the spins in each pixel.
fn density_map(phantom: &Phantom, encoding: &Encoding) -> Vec<f64> {
    let positions = encoding.plane.map(|axis| [phantom.x(), phantom.y(), phantom.z()][axis as usize]);
    let mut pixels = vec![(0.0, 0.0f64); encoding.matrix[0] * encoding.matrix[1]];
    for (spin, density) in phantom.density().iter().enumerate() {
        let indices = [0, 1].map(|side| {
            let count = encoding.matrix[side];
            let index =
                (positions[side][spin] / encoding.field_of_view[side] * count as f64 + (count / 2) as f64).round();
            (0.0..count as f64).contains(&index).then_some(index as usize)
        });
        if let [Some(column), Some(row)] = indices {
            let (sum, count) = &mut pixels[row * encoding.matrix[0] + column];
            (*sum, *count) = (*sum + density, *count + 1.0);
        }
    }
    pixels.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect()
}

fn draw_sequence(page: &mut Page, sequence: &Sequence, window: Range<Time>) {
    let (length, start) = ((window.end - window.start).seconds(), window.start);
    let (per_second, unit) = if length < 2.0 { (1e3, "ms") } else { (1.0, "s") };
    let mut outlines = [(); 5].map(|()| Outline::new(per_second * length));
    outlines.iter_mut().for_each(|outline| outline.add((0.0, 0.0)));
    sequence.draw(window, |channel, time, value| {
        let (lane, value) = match channel {
            Channel::Rf => (0, 1e6 * value / GAMMA),
            Channel::Adc => (1, value),
            Channel::Gradient(axis) => (2 + axis, 1e3 * value / GAMMA),
        };
        outlines[lane].add((per_second * (time - start).seconds(), value));
    });
    let [rf, adc, x, y, z] = outlines.map(|mut outline| {
        outline.add((per_second * length, 0.0));
        outline.points()
    });
    // The receiver's windows are drawn as a low band beside the pulses.
    let height = rf.iter().map(|point| point.1).reduce(f64::max).filter(|&peak| peak > 0.0).unwrap_or(1.0) / 4.0;
    let adc = adc.into_iter().map(|(time, on)| (time, on * height));
    let label = if start == Time::ZERO { format!("time ({unit})") } else { format!("time after {start} ({unit})") };
    // Ticks of one width keep the lanes in line.
    let lane = |title: &str, unit: &str| {
        let up = Axis::linear(unit).format(|value| format!("{:>6}", (value * 1e3).round() / 1e3));
        Plot::new(title, Axis::linear(&label), up)
    };
    page.plot(&lane("RF and ADC", "µT").sized(LANE.0, LANE.1).line("|B1|", rf).line("ADC on", adc));
    page.plot(&lane("Gradients", "mT/m").sized(LANE.0, 2.0 * LANE.1).line("x", x).line("y", y).line("z", z));
}
