//! Seeded mutations of good files. Each must be refused in words that name it, or give something that can be used.
//! `FUSEWISE_TEST_ROUNDS` multiplies their number.

use fusewise_mri::{Complex64, Encoding, Framing, Phantom, Report, Result, Sequence, reconstruct};

use crate::{SAMPLE, parse, phantoms};

const WORDS: [&str; 32] = [
    "0",
    "1",
    "2",
    "3",
    "4",
    "5",
    "7",
    "-1",
    "-0",
    "0.5",
    "1e-9",
    "1e-320",
    "1e5",
    "1e12",
    "1e308",
    "-1e308",
    "nan",
    "inf",
    "18446744073709551616",
    "",
    ",",
    ";",
    "\"",
    "#",
    "[",
    "é",
    "\n",
    "shape_id",
    "extension",
    "[BLOCKS]",
    "[SHAPES]",
    "t2",
];

/// Marsaglia's xorshift.
struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % count.max(1)
    }
}

fn mutants(original: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let rounds = std::env::var("FUSEWISE_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut dice = Dice(0x9e37_79b9_7f4a_7c15);
    (0..count * rounds).map(move |_| {
        let mut bytes = original.to_vec();
        for _ in 0..1 + dice.below(3) {
            let at = dice.below(bytes.len());
            let between = |marks: &[u8]| {
                let start = bytes[..at].iter().rposition(|byte| marks.contains(byte)).map_or(0, |before| before + 1);
                start..bytes[at..].iter().position(|byte| marks.contains(byte)).map_or(bytes.len(), |after| at + after)
            };
            let (range, new) = match dice.below(12) {
                0 => (at..bytes.len(), Vec::new()),
                1 => (between(b"\n"), Vec::new()),
                2 => (dice.below(at)..at, Vec::new()),
                3 => (at..at, bytes[between(b"\n").start..].iter().copied().take(dice.below(60)).collect()),
                4..=6 => (at..bytes.len().min(at + 1), vec![dice.below(256) as u8]),
                _ => (between(b" ,\n"), WORDS[dice.below(WORDS.len())].into()),
            };
            bytes.splice(range, new);
        }
        bytes
    })
}

fn exercise(sequence: &Sequence, draws: bool) -> Result<()> {
    for step in sequence.steps().take(3000) {
        let figures = [step.duration, step.precession, step.b1.re, step.b1.im, step.sample.unwrap_or(0.0)];
        assert!(step.duration >= 0.0 && figures.iter().chain(&step.gradient).all(|it| it.is_finite()), "{step:?}");
    }
    if sequence.sample_count() > 1000 {
        return Ok(());
    }
    let trajectory = sequence.trajectory()?;
    assert!(trajectory.k.len() == sequence.sample_count() && trajectory.k.as_flattened().iter().all(|k| k.is_finite()));
    let encoding =
        Encoding::of(sequence, &trajectory, Framing::default())?.filter(|it| it.matrix.iter().all(|&side| side <= 32));
    encoding.iter().for_each(|encoding| drop(encoding.cartesian_lines(&trajectory)));
    if draws {
        let (signal, phantom) = (vec![Complex64::ONE; trajectory.k.len()], Phantom::head(4)?);
        let images = encoding.map(|encoding| reconstruct(&trajectory, &signal, &encoding)).transpose()?;
        Report { sequence, trajectory: &trajectory, phantom: &phantom, signal: &signal, images: images.as_ref() }
            .html("")?;
    }
    Ok(())
}

#[test]
fn mutated_sequences_are_refused_or_usable() {
    // With its readout along a diagonal, the sample encodes an image.
    let diagonal = SAMPLE.replace("0.707107 0 0 0.707107", "0.92388 0 0 0.382683");
    let early = "[VERSION]\nmajor 1\nminor 3\n[BLOCKS]\n1 1 1 0 0 0 0 0\n2 0 0 1 1 0 1 0\n3 0 0 1 2 0 1 0\n[RF]\n1 9 1 1 0 5 0\n\
        [GRADIENTS]\n1 1e6 1 0\n[TRAP]\n2 1e6 10 10 10 0\n[ADC]\n1 4 5000 0 0 0\n[DELAYS]\n1 50\n[SHAPES]\nshape_id 1\nnum_samples 5\n1\n0\n0\n2\n";
    for original in [&diagonal, early] {
        let (mut read, mut refused) = (0, 0);
        for text in mutants(original.as_bytes(), 8000).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) {
            match parse(&text) {
                Ok(sequence) => {
                    read += 1;
                    exercise(&sequence, read % 8 == 0).unwrap();
                }
                Err(error) => {
                    refused += 1;
                    let message = error.to_string();
                    assert!(message.starts_with("sample.seq:") && !message.contains(char::is_control), "{message}");
                }
            }
        }
        assert!(read > 100 && refused > 100, "{read} were read and {refused} refused");
    }
}

#[test]
fn mutated_stored_sequences_are_refused_or_usable() {
    let stored = parse(&SAMPLE.replace("Name sample", "")).unwrap().to_bytes();
    let read: Vec<_> = mutants(&stored, 8000).filter_map(|bytes| Sequence::from_bytes(&bytes).ok()).collect();
    assert!(read.len() > 100);
    read.iter().enumerate().for_each(|(number, sequence)| exercise(sequence, number % 8 == 0).unwrap());
}

#[test]
fn mutated_phantoms_are_refused_or_physical() {
    for original in [phantoms::TABLE.to_owned(), phantoms::TABLE.replace(',', ";").replace('.', ",")] {
        for bytes in mutants(original.as_bytes(), 2000) {
            match Phantom::parse(&String::from_utf8_lossy(&bytes), "spins.csv") {
                Ok(phantom) => {
                    assert!([phantom.t1(), phantom.t2()].concat().iter().all(|&time| time > 0.0));
                    assert!(
                        [phantom.x(), phantom.density(), phantom.off_resonance()]
                            .concat()
                            .iter()
                            .all(|it| it.is_finite())
                    );
                }
                Err(error) => assert!(error.to_string().starts_with("spins.csv:"), "{error}"),
            }
        }
    }
}
