//! Reads from a table give its elements in both tiers, on every instruction set that this CPU has.

use fusewise_backends::Stepping::{Dense, Uniform};
use fusewise_backends::{CompilerSettings, Library, Port};
use fusewise_ops::{Builder, DType, Isa};

use crate::random::Random;

const TABLE_LENGTH: usize = 200;

fn port<T>(address: *const T, step: usize) -> Port {
    Port { address: address.cast_mut().cast(), step: step as isize, row_step: 0 }
}

/// Scattered positions, a run, a run whose ends alone are in place, and one repeated position.
fn patterns(random: &mut Random) -> [Vec<i64>; 4] {
    let run: Vec<i64> = (3..TABLE_LENGTH as i64).collect();
    let mut shuffled = run.clone();
    shuffled.chunks_exact_mut(4).for_each(|four| four.swap(1, 2));
    [(0..333).map(|_| random.below(TABLE_LENGTH) as i64).collect(), run, shuffled, vec![7; 65]]
}

#[test]
fn a_fetch_reads_the_elements_at_its_positions() {
    let random = &mut Random::new(1);
    let table: Vec<u64> = (0..TABLE_LENGTH).map(|_| random.bits()).collect();
    let bytes = |words: &[u64]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>();
    let (address, table_bytes) = (table.as_ptr().expose_provenance(), bytes(&table));
    for isa in Isa::available() {
        let library = Library::new(CompilerSettings { command: Some(crate::c_compiler()), cache_directory: None }, isa);
        for dtype in [DType::UInt8, DType::Int16, DType::Float32, DType::Int64] {
            let mut builder = Builder::default();
            let (table, position) = (builder.input(DType::Int64), builder.input(DType::Int64));
            let parts: Vec<_> = builder.fetch(dtype, table, position).parts().collect();
            let routine = library.routine(&builder.finish(&parts), &[Uniform, Dense, Dense]);
            library.compile(&routine);
            library.wait();
            assert!(routine.is_native(), "{:?}", library.counts().last_failure);

            let size = dtype.size();
            for (positions, native) in patterns(random).iter().flat_map(|pattern| [(pattern, false), (pattern, true)]) {
                let mut out = vec![0u64; positions.len()];
                let ports = [port(&raw const address, 0), port(positions.as_ptr(), 8), port(out.as_mut_ptr(), size)];
                // SAFETY: the positions lie within the table, and `out` has room for as many elements.
                unsafe { routine.run(&ports, 1, positions.len(), native) };
                let mut expected: Vec<u8> =
                    positions.iter().flat_map(|&at| &table_bytes[at as usize * size..][..size]).copied().collect();
                expected.resize(8 * positions.len(), 0);
                assert_eq!(bytes(&out), expected, "{dtype} on {isa:?}, native: {native}");
            }
        }
    }
}
