//! The Pulseq reader: what files mean, how they may be saved, and what is said of bad ones.

use std::f64::consts::TAU;

use fusewise_mri::{Axis, Block, Complex64, GAMMA, Gradient, Pulse, Result, Sequence, Time};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{SAMPLE, assert_near, parse, seeded};

fn edited(from: &str, to: &str) -> String {
    assert!(SAMPLE.contains(from), "{from}");
    SAMPLE.replacen(from, to, 1)
}

fn version(minor: u32, rest: &str) -> String {
    format!("[VERSION]\nmajor 1\nminor {minor}\nrevision 0\n{rest}\n")
}

#[test]
fn the_sample_is_an_echo_whose_readout_is_rotated() -> Result<()> {
    let sequence = parse(SAMPLE)?;
    assert_eq!((sequence.duration(), sequence.warnings.len()), (Time::micros(2660), 0));
    assert_eq!((sequence.name.as_str(), sequence.field_of_view), ("sample", Some([0.25, 0.25, 0.005])));
    let trajectory = sequence.trajectory()?;
    assert_near(trajectory.slices[0], [0.0, 0.0, 0.005002], 0.0);
    // The areas of the arbitrary, the oversampled and the time-shaped gradient, and half of the slice's, all mirrored.
    let prepared = [-2.875, 50000.5 * 3.0 * 5e-6, -(15.0 - 6.0)];
    for (sample, k) in trajectory.k.iter().enumerate() {
        assert_near(*k, [prepared[0], prepared[1] + 2.5 * (1.0 + sample as f64), prepared[2]], 1e-9);
    }
    assert_eq!(sequence.steps().filter_map(|step| step.sample).collect::<Vec<_>>(), [0.25, 0.375, 0.75, 0.625]);
    Ok(())
}

#[test]
fn offsets_in_ppm_follow_the_field_strength() -> Result<()> {
    let offset = |sequence: &Sequence| {
        let last = sequence.steps().filter(|step| step.b1 != Complex64::ZERO).last().unwrap();
        -last.precession / last.duration / TAU / (1e-6 * GAMMA)
    };
    let unstated = parse(&edited("B0 3\n", ""))?;
    let found = [&parse(SAMPLE)?, &Sequence::parse(SAMPLE, "", Some(7.0))?, &unstated].map(offset);
    assert_near(found, [3.0, 7.0, 1.5].map(|tesla| -3.45 * tesla), 1e-9);
    assert_eq!(
        unstated.warnings,
        ["sample.seq:26: offsets in ppm are taken at 1.5 T, since no field strength is given"]
    );
    Ok(())
}

#[test]
fn four_versions_of_one_sequence_are_the_same() -> Result<()> {
    let rest = "[TRAP]\n1 1000 10 20 10 0\n[SHAPES]\nshape_id 1\nnum_samples 10\n1\n0\n0\n7\nshape_id 2\nnum_samples 10\n0\n0\n8";
    let early = "[RF]\n1 250 1 2 5 30 1\n[GRADIENTS]\n2 77 1 0\n[ADC]\n1 4 5000 10 0 2\n[DELAYS]\n1 300";
    let timed = "[BLOCKS]\n1 4 1 0 0 1 0 0\n2 30 0 2 0 0 1 0";
    let texts = [
        version(2, &format!("[BLOCKS]\n1 0 1 0 0 1 0\n2 1 0 2 0 0 1\n{early}\n{rest}")),
        version(3, &format!("[BLOCKS]\n1 0 1 0 0 1 0 0\n2 1 0 2 0 0 1 0\n{early}\n{rest}")),
        version(
            4,
            &format!("{timed}\n[RF]\n1 250 1 2 0 5 30 1\n[GRADIENTS]\n2 77 1 0 0\n[ADC]\n1 4 5000 10 0 2\n{rest}"),
        ),
        version(
            5,
            &format!(
                "{timed}\n[RF]\n1 250 1 2 0 5 5 0 0 30 1 u\n[GRADIENTS]\n2 77 0 77 1 0 0\n[ADC]\n1 4 5000 10 0 0 0 2 0\n{rest}"
            ),
        ),
    ];
    let newest = parse(&texts[3])?;
    for text in &texts {
        assert_eq!(parse(text)?.blocks(), newest.blocks());
    }
    Ok(())
}

#[test]
fn before_version_5_a_gradient_starts_where_the_last_one_ended() -> Result<()> {
    let blocks = "[BLOCKS]\n1 2 0 1 0 0 0 0\n2 2 0 2 0 0 0 0\n[GRADIENTS]\n1 1e5 1 0 0\n2 1e5 2 0 0";
    let shapes = "[SHAPES]\nshape_id 1\nnum_samples 2\n0.25\n0.75\nshape_id 2\nnum_samples 2\n0.75\n0.25";
    let triangle = parse(&version(4, &format!("{blocks}\n{shapes}")))?;
    assert_near([triangle.steps().map(|step| step.gradient[0] / TAU).sum()], [2.0], 1e-12);
    Ok(())
}

#[test]
fn however_a_file_is_saved_it_is_the_same_sequence() -> Result<()> {
    let wide = |text: &str, unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let texts = [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.replace('\n', " \n\n\t\n"),
        SAMPLE.replace('\n', " # a remark\n"),
        SAMPLE.replace(' ', "\t"),
        SAMPLE.replace(' ', ",").replace('\n', ",,\n"),
        SAMPLE.replace(' ', ", "),
        SAMPLE.replace(' ', ";").replace('.', ","),
        SAMPLE.replace('.', ","),
        SAMPLE.to_uppercase(),
        SAMPLE.to_lowercase(),
        format!("\u{feff}{}", SAMPLE.trim_end()),
    ];
    let encoded =
        [wide(SAMPLE, u16::to_le_bytes), wide(&texts[0], u16::to_be_bytes), [b"# \xb5s\n", SAMPLE.as_bytes()].concat()];
    let (file, expected) = (tempfile::NamedTempFile::new().unwrap(), parse(SAMPLE)?);
    for (number, bytes) in texts.map(String::into_bytes).into_iter().chain(encoded).enumerate() {
        std::fs::write(&file, bytes).unwrap();
        let found = Sequence::read(&file)?;
        assert!((found.blocks(), found.field_of_view) == (expected.blocks(), expected.field_of_view), "form {number}");
    }
    Ok(())
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    for (from, to, message) in [
        ("3  30 2", "3  30 3", "21: block 3 uses RF event 3, but [RF] defines only 1 and 2"),
        (
            "0 2 3 4 0 0",
            "0 2 9 4 0 0",
            "20: block 2 uses gradient 9, but [GRADIENTS] with [TRAP] defines only 5 from 1 to 5",
        ),
        ("1  14", "1  13", "19: block 1: it lasts 130 us, but its events take 140 us"),
        ("5 200 0 0", "5 200 0", "23: the row has 7 fields, but should have 8"),
        ("5 200", "5 1e12", "23: block 5: duration: a time of 10000000.0 s is not between 0 and 1e6 s"),
        ("1 2500 1", "1 2500 8", "26: RF event 1 uses shape 8, but [SHAPES] defines only 7 from 1 to 7"),
        ("1 2500", "1 nan", "26: RF event 1: amplitude is 'nan', which is not a finite number"),
        ("0.25 e", "0.25 \u{1b}", "26: RF event 1: its use is '\\u{1b}'"),
        ("2 3333.33 2 3", "2 3333.33 2 5", "27: RF event 2: it has 5 phases for 3 magnitudes"),
        ("150\n300", "300\n150", "27: RF event 2: its times must not fall, but 150 us follows 300 us"),
        ("5 125000 20", "5 125000 -20", "36: gradient 5: rise: a time of -2e-5 s"),
        ("5 125000", "4 125000", "36: gradient 4 is also defined at line 32"),
        ("1 4 20000", "1 4000000000 20000", "39: ADC event 1: an ADC has 4000000000 samples"),
        ("1 1 1 0\n", "1 1 1 1\n", "42: extension list 1 leads back to itself"),
        ("1 1 1 0\n", "1 1 2 0\n", "42: extension list 1 uses rotation 2"),
        ("1 0.707107 0 0 0.707107", "1 0 0 0 0", "45: a rotation's quaternion has length 0"),
        ("Extensions ROTATIONS", "Extensions ROTATIONS RF_SHIMS", "16: the extension 'RF_SHIMS' is required"),
        ("minor 5", "minor 6", "5: the version is 1.6, but only 1.2 to 1.5 can be read"),
        (
            "num_samples 100",
            "num_samples 1e11",
            "50: shape 1: it expands to 100000000000 samples, past the limit of 10000000",
        ),
        ("\n97\n", "\n9e15\n", "49: shape 1: it expands to 9000000000000003 samples, past the limit of 10000000"),
        ("\n97\n", "\n96\n", "49: shape 1: it has 99 samples, but num_samples is 100"),
    ] {
        let error = parse(&edited(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(&format!("sample.seq:{message}")), "{error}");
    }
}

#[test]
fn a_small_file_cannot_expand_without_bound() {
    let events: String = (1..=9).map(|id| format!("{id} 1 {id} 0 0\n")).collect();
    let shapes: String = (1..=9).map(|id| format!("shape_id {id}\nnum_samples 9000000\n0\n0\n8999998\n")).collect();
    let error = parse(&version(4, &format!("[GRADIENTS]\n{events}[SHAPES]\n{shapes}"))).unwrap_err().to_string();
    assert_eq!(error, "sample.seq:9: gradient 4: the file's waveforms expand past the limit of 30000000 samples");
}

#[test]
fn a_file_that_is_cut_anywhere_says_so() {
    for length in 1..SAMPLE.trim_end().len() {
        let message = parse(&SAMPLE[..length]).map_or_else(|error| error.to_string(), |cut| cut.warnings.concat());
        assert!(message.starts_with("sample.seq:") && message.contains("truncated"), "at {length}: {message}");
    }
}

#[test]
fn other_extensions_are_skipped_with_a_warning() -> Result<()> {
    let labelled = parse(&edited("1 1 1 0\n", "1 7 1 2\n2 1 1 0\n\nextension LABELSET 7\n1 0 LIN\n"))?;
    assert_eq!(labelled.blocks(), parse(SAMPLE)?.blocks());
    assert_eq!(labelled.warnings, ["sample.seq:45: the extension 'LABELSET' is not simulated, and is skipped"]);
    Ok(())
}

#[test]
fn a_stored_sequence_shares_its_shapes_and_states_its_version() -> Result<()> {
    assert_eq!(Sequence::from_bytes(&parse(SAMPLE)?.to_bytes())?, parse(SAMPLE)?);
    let (mut repeated, pulse) = (Sequence::new(), Pulse::sinc(1.0, Time::millis(1), 4.0)?);
    for phase in 0..100 {
        repeated.push(Block::new().pulse(pulse.clone().with_phase(phase.into())))?;
    }
    let mut bytes = repeated.to_bytes();
    assert!(bytes.len() < 40_000);
    bytes[8] = 2;
    assert!(Sequence::from_bytes(&bytes).unwrap_err().to_string().contains("stored in format 2"));
    Ok(())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_compressed_shape_is_its_samples(runs in vec((-4i32..5, 1usize..7), 1..9)) {
        let differences: Vec<f64> = runs.iter().flat_map(|&(step, count)| vec![f64::from(step) / 8.0; count]).collect();
        let samples: Vec<f64> = (1..=differences.len()).map(|count| differences[..count].iter().sum()).collect();
        let word = |run: &[f64]| if run.len() == 1 { format!("{}\n", run[0]) } else { format!("{0}\n{0}\n{1}\n", run[0], run.len() - 2) };
        let stored: String = differences.chunk_by(|a, b| a == b).map(word).collect();
        let text = format!("[BLOCKS]\n1 0 0 1 0 0 0 0\n[GRADIENTS]\n1 1 1 0\n[SHAPES]\nshape_id 1\nnum_samples {}\n{stored}", samples.len());

        let last = 1.5 * samples[samples.len() - 1] - 0.5 * samples[samples.len().saturating_sub(2)];
        let expected = Block::new().gradient(Axis::X, Gradient::sampled(&samples, Time::micros(10)).unwrap().between(0.0, last));
        prop_assert_eq!(parse(&version(3, &text)).unwrap().blocks().to_vec(), [expected]);
    }

    #[test]
    fn a_quaternion_turns_the_gradient_about_its_axis(angle in -3.0..3.0f64, axis in 0usize..3) {
        let mut quaternion = [(angle / 2.0).cos(), 0.0, 0.0, 0.0];
        quaternion[1 + axis] = (angle / 2.0).sin();
        let (from, towards, mut events) = ((axis + 1) % 3, (axis + 2) % 3, ["0"; 3]);
        events[from] = "1";
        let (events, quaternion) = (events.join(" "), quaternion.map(|part| part.to_string()).join(" "));
        let text = format!("[BLOCKS]\n1 1 0 {events} 0 1\n[TRAP]\n1 1e5 0 10 0 0\n[EXTENSIONS]\n1 4 1 0\nextension ROTATIONS 4\n1 {quaternion}");
        let area = parse(&version(5, &text)).unwrap().steps().next().unwrap().gradient.map(|area| area / TAU);
        assert_near([area[from], area[towards], area[axis]], [angle.cos(), angle.sin(), 0.0], 1e-12);
    }
}
