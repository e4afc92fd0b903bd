//! A slice through a head, drawn with ellipses.

use super::Phantom;
use crate::error::ensure;
use crate::{Axis, Encoding, Framing, Result, Sequence};

/// The side of the square that the head fills, in metres.
const SIDE: f64 = 0.2;

const FINEST: usize = 4096;

/// The share of a sequence's field of view that the head takes.
const FILL: f64 = 0.85;

/// With many copies of the head, each has one spin to a pixel, and not two to its side, beyond this many points in all.
const GRID_POINTS: f64 = 9e4;

/// A spoiler dephases nothing at a single point, so each is repeated this often across one of its cycles, ...
const SPOILED_COPIES: usize = 40;
/// ... or as often as keeps within this many steps of a grid point, which take about half a minute, ...
const SPOILED_WORK: f64 = 4e10;
/// ... unless that cycle is longer than this many metres, as in a balanced sequence.
const LONGEST_CYCLE: f64 = 0.01;

/// Density, T1 and T2, roughly as at 1.5 T.
type Tissue = [f64; 3];

const SCALP: Tissue = [0.9, 0.35, 0.07];
const BONE: Tissue = [0.08, 0.4, 0.02];
const FLUID: Tissue = [1.0, 2.5, 0.33];
const GREY: Tissue = [0.82, 0.95, 0.095];
const WHITE: Tissue = [0.62, 0.6, 0.07];
const LESION: Tissue = [0.95, 1.2, 0.2];

/// In units of half the side.
struct Ellipse {
    centre: [f64; 2],
    radii: [f64; 2],
    /// Anticlockwise, in degrees.
    tilt: f64,
    /// The depth of the folds round its edge, as a share of the radii.
    folds: f64,
    tissue: Tissue,
}

const fn ellipse(centre: [f64; 2], radii: [f64; 2], tilt: f64, tissue: Tissue) -> Ellipse {
    Ellipse { centre, radii, tilt, folds: 0.0, tissue }
}

/// Later ones cover earlier ones. The lesion and the front horns show at once if an image is mirrored.
const PARTS: [Ellipse; 12] = [
    ellipse([0.0, 0.0], [0.78, 0.98], 0.0, SCALP),
    ellipse([0.0, 0.0], [0.73, 0.93], 0.0, BONE),
    ellipse([0.0, 0.0], [0.67, 0.87], 0.0, FLUID),
    ellipse([0.0, 0.0], [0.64, 0.84], 0.0, GREY),
    Ellipse { folds: 0.1, ..ellipse([0.0, 0.0], [0.52, 0.7], 0.0, WHITE) },
    ellipse([0.0, 0.68], [0.025, 0.18], 0.0, FLUID),
    ellipse([0.0, -0.66], [0.025, 0.2], 0.0, FLUID),
    ellipse([-0.17, -0.17], [0.1, 0.14], -15.0, GREY),
    ellipse([0.17, -0.17], [0.1, 0.14], 15.0, GREY),
    ellipse([-0.11, 0.2], [0.06, 0.22], 18.0, FLUID),
    ellipse([0.11, 0.2], [0.06, 0.22], -18.0, FLUID),
    ellipse([0.27, -0.44], [0.08, 0.08], 0.0, LESION),
];

impl Ellipse {
    fn holds(&self, [x, y]: [f64; 2]) -> bool {
        let ((sin, cos), x, y) = (self.tilt.to_radians().sin_cos(), x - self.centre[0], y - self.centre[1]);
        let (along, across) = ((cos * x + sin * y) / self.radii[0], (cos * y - sin * x) / self.radii[1]);
        let edge = if self.folds == 0.0 { 1.0 } else { 1.0 + self.folds * (14.0 * across.atan2(along)).cos() };
        along * along + across * across <= edge * edge
    }
}

impl Phantom {
    /// A slice through a head at z = 0, 0.2 m from front to back. Its spins fill 60% of a square grid with
    /// `resolution` points along each side.
    pub fn head(resolution: usize) -> Result<Phantom> {
        Phantom::heads(resolution, SIDE, [Axis::X, Axis::Y], &[[0.0; 3]])
    }

    /// The [head](Phantom::head) as suits a sequence: within its field of view, as fine as its pixels or finer, with a copy in
    /// each of its slices, and with several across the cycle of a spoiler.
    pub fn head_for(sequence: &Sequence) -> Result<Phantom> {
        let trajectory = sequence.trajectory()?;
        let slices = if trajectory.slices.is_empty() { &[[0.0; 3]][..] } else { &trajectory.slices };
        let Some(encoding) = Encoding::of(sequence, &trajectory, Framing::default())? else {
            return Phantom::heads(64, SIDE, [Axis::X, Axis::Y], slices);
        };
        let Encoding { plane, field_of_view: [width, height], matrix: [columns, rows] } = encoding;
        let side = FILL * width.min(height);
        let pixels = side * f64::max(columns as f64 / width, rows as f64 / height);
        let fine = (2.0 * pixels).max(64.0).ceil();
        let spoiler = trajectory.spoiling.filter(|moment| squared(moment).sqrt() * LONGEST_CYCLE >= 1.0);
        if spoiler.is_none() && (slices.len() == 1 || fine * fine * slices.len() as f64 <= GRID_POINTS) {
            return Phantom::heads(fine as usize, side, plane, slices);
        }

        // An odd number of points, a pixel apart, lie at the pixels' centres.
        let coarse = pixels as usize | 1;
        let work = (coarse * coarse * slices.len()) as f64 * sequence.time_points() as f64;
        let copies = ((SPOILED_WORK / work) as usize).clamp(1, SPOILED_COPIES);
        let centres = spoiler.map_or_else(|| slices.to_vec(), |moment| across_a_cycle(slices, moment, copies));
        let mut phantom = Phantom::heads(coarse, side * coarse as f64 / pixels, plane, &centres)?;
        if spoiler.is_some() && copies < SPOILED_COPIES {
            phantom.warnings.push(format!(
                "to save time the head has {copies} of the {SPOILED_COPIES} points across the spoiler's cycle that it \
                 needs, so the image may have ghosts"
            ));
        }
        Ok(phantom)
    }

    /// A copy in this plane about each of these centres.
    fn heads(resolution: usize, side: f64, plane: [Axis; 2], centres: &[[f64; 3]]) -> Result<Phantom> {
        ensure!((1..=FINEST).contains(&resolution), "the resolution is {resolution}, but must be from 1 to {FINEST}");
        let coordinate = |index: usize| (2 * index + 1) as f64 / resolution as f64 - 1.0;
        let mut phantom = Phantom::with_room(centres.len() * resolution * resolution * 5 / 8)?;
        for centre in centres {
            for point in (0..resolution * resolution).map(|at| [at % resolution, at / resolution].map(coordinate)) {
                let Some(part) = PARTS.iter().rfind(|part| part.holds(point)) else { continue };
                let mut position = *centre;
                plane.iter().zip(point).for_each(|(&axis, offset)| position[axis as usize] += offset * side / 2.0);
                let ([x, y, z], [density, t1, t2]) = (position, part.tissue);
                phantom.push([x, y, z, density, t1, t2, 0.0].map(Some))?;
            }
        }
        Ok(phantom)
    }
}

fn squared(vector: &[f64; 3]) -> f64 {
    vector.iter().map(|part| part * part).sum()
}

/// Points about each centre at which a gradient of this integral gives evenly spaced phases.
fn across_a_cycle(centres: &[[f64; 3]], moment: [f64; 3], copies: usize) -> Vec<[f64; 3]> {
    let shifts = || (0..copies).map(|copy| ((copy as f64 + 0.5) / copies as f64 - 0.5) / squared(&moment));
    let about = |centre: [f64; 3]| shifts().map(move |shift| [0, 1, 2].map(|axis| centre[axis] + shift * moment[axis]));
    centres.iter().copied().flat_map(about).collect()
}
