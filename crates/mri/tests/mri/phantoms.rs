//! Phantoms from arrays and from CSV.

use std::f64::consts::TAU;

use fusewise_mri::{Phantom, Property, Result};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;

pub const TABLE: &str = "x,y,density,t1,t2,off_resonance\n-0.125,0.5,1,1.250,0.05,12\n0.002,0,0.75,inf,0.1,-3e2\n";

fn parse(text: &str) -> Result<Phantom> {
    Phantom::parse(text, "spins.csv")
}

#[test]
fn single_values_are_broadcast_and_the_rest_have_defaults() -> Result<()> {
    let phantom = Phantom::new(&[(Property::T2, &[0.1]), (Property::X, &[1.0, 2.0, 3.0])])?.slice(1..9);
    assert_eq!([phantom.x(), phantom.z(), phantom.density()], [[2.0, 3.0], [0.0; 2], [1.0; 2]]);
    assert_eq!([phantom.t1(), phantom.t2()], [[f64::INFINITY; 2], [0.1; 2]]);
    let error = Phantom::new(&[(Property::X, &[1.0, 2.0]), (Property::Y, &[])]).unwrap_err();
    assert_eq!(error.to_string(), "y has 0 values, but x has 2");
    Ok(())
}

#[test]
fn however_a_table_is_saved_it_is_the_same_phantom() -> Result<()> {
    let expected = parse(TABLE)?;
    assert_eq!([expected.x(), expected.t1()], [[-0.125, 0.002], [1.25, f64::INFINITY]]);
    let in_quotes = |text: &str| text.lines().map(|row| format!("\"{}\"\n", row.replace(';', "\",\""))).collect();
    let continental = TABLE.replace(',', ";").replace('.', ",");
    for text in [
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " | "),
        TABLE.replace(',', ", "),
        TABLE.replace(',', ";"),
        format!("# {}", TABLE.replace(',', "  ")),
        TABLE.replace('\n', ",,\n\n,,,\n"),
        TABLE.to_uppercase().replace("OFF_RESONANCE", "Off resonance (rad/s)"),
        format!("Spins: x, y, density and \"T1\n\n{TABLE}# the end"),
        format!("sep=;\n{continental}"),
        in_quotes(&continental),
        continental.replace(';', "\t"),
    ] {
        assert_eq!(parse(&text)?, expected, "{text}");
    }
    Ok(())
}

#[test]
fn units_in_the_header_are_converted_and_other_columns_warned_of() -> Result<()> {
    let phantom = parse("X (mm),t2_ms,T2*,Δw [Hz],tissue\n5,80,1,2,white matter\n")?;
    assert_eq!([phantom.x(), phantom.t2(), phantom.off_resonance()], [[0.005], [0.08], [2.0 * TAU]]);
    assert_eq!(phantom.warnings.len(), 2);
    assert!(phantom.warnings[0].starts_with("spins.csv:1: 'T2*' is skipped"));
    assert_eq!(parse("T2s,t2_s\n1,2\n")?.t2(), [2.0]);
    Ok(())
}

#[test]
fn empty_voxels_may_have_times_of_zero() -> Result<()> {
    assert_eq!(parse("density,t2\n0,0\n")?.t2(), [f64::INFINITY]);
    Ok(())
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    for (text, message) in [
        ("x,t2\n\n0,0.1\n0,-0.1\n", ":4: t2 is -0.1, but a relaxation time cannot be negative"),
        ("x,t1\n0,0\n", ":2: t1 is 0.0, but must be positive"),
        ("x,density\n0,-1\n", ":2: density is -1.0, but cannot be negative"),
        ("x,t2\ninf,1\n", ":2: x is inf, but must be a number"),
        ("x,t2\n#N/A,1\n", ":2: x has no value"),
        ("x,t2\n0,1\n0", ":3: the row ends before its t2; is the file truncated?"),
        ("x,t2\n0,5,0,1\n", ":2: the row has 4 cells under a header of 2"),
        ("x,t2\n0,long\n", ":2: t2 is 'long', which is not a number"),
        ("x;t2\n0,5;0,1\n0.25;1\n", ":3: x is '0.25', which is not a number with the decimal mark of the other rows"),
        ("x,X\n0,0\n", ":1: x is given twice"),
        ("x (inches),y\n0,0\n", ":1: the unit of 'x (inches)' is not one of m,"),
        ("x,y\n", ":1: there are no spins under the header"),
        ("0,0,0\n", ": it has no header"),
        ("\n", ": the file is empty"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("spins.csv{message}")), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_written_table_is_read_to_the_bit(
        spins in vec((prop_oneof![-1.0..1.0f64, (-9999i32..9999).prop_map(|it| f64::from(it) / 1e3)], 1e-6..1e4f64), 1..6),
        (separator, mark) in prop::sample::select(vec![(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", ".")]),
    ) {
        let rows: String = spins.iter().map(|(z, t1)| format!("{z}{separator}{t1:e}\n").replace('.', mark)).collect();
        let phantom = parse(&format!("z{separator}t1\n{rows}")).unwrap();
        prop_assert_eq!(phantom.z().iter().copied().zip(phantom.t1().iter().copied()).collect::<Vec<_>>(), spins);
    }
}
