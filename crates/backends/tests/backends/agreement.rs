//! The interpreter and native code give the reference's bits, on every instruction set that this CPU has.

use fusewise_backends::Stepping::{self, *};
use fusewise_backends::{CompilerSettings, Library, Port};
use fusewise_ops::{Body, DType, Function, Instruction, Isa, Primitive};

use crate::bodies::{Draft, primitives, random_body, real_dtypes};
use crate::random::Random;
use crate::trial::check;

struct Libraries {
    libraries: Vec<Library>,
    compiles: bool,
}

impl Libraries {
    fn new(command: Option<String>) -> Libraries {
        let library = |isa| Library::new(CompilerSettings { command: command.clone(), cache_directory: None }, isa);
        Libraries { libraries: Isa::available().into_iter().map(library).collect(), compiles: command.is_some() }
    }

    fn compiling() -> Libraries {
        Libraries::new(Some(crate::c_compiler()))
    }

    fn check(&self, case: &(Body, Vec<Stepping>), shapes: &[(usize, usize)], random: &mut Random) {
        let routines: Vec<_> = self.libraries.iter().map(|library| library.routine(&case.0, &case.1)).collect();
        self.libraries.iter().zip(&routines).for_each(|(library, routine)| library.compile(routine));
        for (library, routine) in self.libraries.iter().zip(&routines) {
            library.wait();
            let failure = library.counts().last_failure.unwrap_or_default();
            assert_eq!(routine.is_native(), self.compiles, "{failure}\n{}", case.0);
        }
        shapes.iter().for_each(|&shape| check(&routines, case, shape, random));
    }
}

/// Ragged rows, rows short enough to gather, rows long enough to stream, and a row of several blocks.
fn shapes(ragged: usize, random: &mut Random) -> Vec<(usize, usize)> {
    let mut shapes: Vec<_> = (0..ragged).map(|_| (random.pick(&[1, 1, 2, 5]), random.below(201))).collect();
    shapes.extend([(0, 3), (1, 1), (random.below(900), 1 + random.below(7)), (2, 1024 + random.below(99))]);
    if random.one_in(4) {
        shapes.push((1, 4096 + random.below(999)));
    }
    shapes
}

#[test]
fn random_bodies_are_interpreted_correctly() {
    let libraries = Libraries::new(None);
    for seed in 1_000_000..1_000_400 {
        let random = &mut Random::new(seed);
        libraries.check(&random_body(random), &shapes(4, random), random);
    }
}

#[test]
fn random_bodies_are_compiled_correctly() {
    let libraries = Libraries::compiling();
    for seed in 0..std::env::var("FUSEWISE_TEST_SEEDS").map_or(20, |count| count.parse().unwrap()) {
        let random = &mut Random::new(seed);
        libraries.check(&random_body(random), &shapes(20, random), random);
    }
}

#[test]
fn every_primitive_and_conversion_agrees() {
    let (libraries, random) = (Libraries::compiling(), &mut Random::new(1));
    for dtype in real_dtypes() {
        // Alone a dtype fills its vectors, and beside wider ones it does not.
        for converts in [true, false].into_iter().filter(|&converts| converts || dtype.size() < 8) {
            let mut draft = Draft::default();
            let [a, b, c, condition] = [dtype, dtype, dtype, DType::Bool].map(|dtype| draft.input(dtype, Dense));
            let mut outputs: Vec<_> = primitives(dtype).iter().map(|&p| draft.apply(p, [a, b, c], condition)).collect();
            outputs.extend(real_dtypes().into_iter().filter(|_| converts).map(|to| draft.convert(a, to)));
            libraries.check(&draft.finish_dense(&outputs), &[(1, 999), (3, 77), (2, 5)], random);
        }
    }
}

#[test]
fn every_function_agrees() {
    let (libraries, random) = (Libraries::compiling(), &mut Random::new(2));
    for dtype in [DType::Float32, DType::Float64] {
        let calling = |functions: &[Function]| {
            let mut draft = Draft::default();
            let (a, b) = (draft.input(dtype, Dense), draft.input(dtype, Dense));
            let outputs: Vec<_> = functions.iter().map(|&function| draft.call(function, a, b)).collect();
            draft.finish_dense(&outputs)
        };
        // A function with no vector form would keep the others in its body off the whole-vector loop.
        let always = (DType::Bool, Instruction::Literal(1));
        let (scalar, vector): (Vec<_>, Vec<_>) =
            Function::all().partition(|&function| calling(&[function]).0.expanded().instructions.contains(&always));
        for functions in vector.chunks(12).chain(scalar.chunks(12)) {
            libraries.check(&calling(functions), &[(1, 999), (1, 500), (3, 77), (2, 5)], random);
        }
    }
}

#[test]
fn an_interleaved_chain_with_repairs_agrees_at_every_row_length() {
    let mut draft = Draft::default();
    let [re, im, scale] =
        [Spaced(2), Beside { leader: 0, shift: 1 }, Uniform].map(|stepping| draft.input(DType::Float32, stepping));
    let (angle, scale) = (draft.call(Function::Sin, re, re), draft.call(Function::Cos, scale, scale));
    let (re, im) = (draft.builder.apply(Primitive::Multiply, &[angle, scale]), draft.call(Function::Log, im, im));
    let case = draft.finish(&[(re, Spaced(2)), (im, Beside { leader: 3, shift: 1 }), (angle, Streamed)]);
    let shapes: Vec<_> = (0..=300).map(|columns| (2, columns)).collect();
    Libraries::compiling().check(&case, &shapes, &mut Random::new(3));
}

#[test]
fn sums_in_registers_keep_the_order_of_a_fold() {
    let (libraries, random) = (Libraries::compiling(), &mut Random::new(5));
    for dtype in [DType::Float32, DType::Float64] {
        let mut draft = Draft::default();
        let (a, b) = (draft.input(dtype, Dense), draft.input(dtype, Uniform));
        // Finite terms leave sums that are worth comparing, and some of these sines need a repair.
        let (a, b) = (draft.finite(a), draft.finite(b));
        let sine = draft.call(Function::Sin, a, a);
        let scaled = draft.builder.apply(Primitive::Multiply, &[sine, b]);
        let case = draft.finish(&[(sine, Summed), (scaled, Dense), (scaled, Summed)]);
        let lengths = (1..140).chain([511, 512, 513, 576, 1023, 1025, 1541, 3000, 3591, 5633]);
        libraries.check(&case, &lengths.map(|columns| (2, columns)).collect::<Vec<_>>(), random);
    }
}

#[test]
fn woven_ports_agree_at_every_spacing() {
    let (libraries, random) = (Libraries::compiling(), &mut Random::new(6));
    for dtype in [DType::UInt8, DType::Float32, DType::Float64] {
        let (mut draft, mut outputs) = (Draft::default(), Vec::new());
        let spacings: [i8; 4] = [-1, 2, 3, 4];
        for spacing in spacings {
            let leader = (spacings.iter().map(|spacing| spacing.abs()).sum::<i8>() as usize + outputs.len()) as u16;
            outputs.push((draft.input(dtype, Spaced(spacing)), Spaced(spacing)));
            for shift in 1..i16::from(spacing) {
                outputs.push((draft.input(dtype, draft.beside(shift as usize, -shift)), Beside { leader, shift }));
            }
        }
        libraries.check(&draft.finish(&outputs), &[(1, 333), (3, 77), (2, 64), (2, 5)], random);
    }
}

#[test]
fn hundreds_of_inputs_can_be_live_at_once() {
    let mut draft = Draft::default();
    let inputs: Vec<_> = (0..500).map(|_| draft.input(DType::Float64, Dense)).collect();
    let twice = inputs.iter().chain(&inputs).copied();
    let sum = twice.reduce(|sum, input| draft.builder.apply(Primitive::Add, &[sum, input])).unwrap();
    Libraries::new(None).check(&draft.finish_dense(&[sum]), &[(2, 150), (30, 3)], &mut Random::new(4));
}

#[test]
fn the_unused_lanes_of_a_last_vector_do_not_divide_by_zero() {
    let mut draft = Draft::default();
    let (a, b) = (draft.input(DType::Int32, Dense), draft.input(DType::Int32, Dense));
    let quotient = draft.builder.apply(Primitive::Divide, &[a, b]);
    let (body, steppings) = draft.finish_dense(&[quotient]);
    for library in Libraries::compiling().libraries {
        let routine = library.routine(&body, &steppings);
        library.compile(&routine);
        library.wait();
        assert!(routine.is_native());
        let mut arrays = [[7, -9, 8], [2, 2, -8], [0; 3]];
        let ports = arrays.each_mut().map(|array: &mut [i32; 3]| Port {
            address: array.as_mut_ptr().cast(),
            step: 4,
            row_step: 0,
        });
        // SAFETY: each port has three dense elements.
        unsafe { routine.run(&ports, 1, 3, true) };
        assert_eq!(arrays[2], [3, -4, -1]);
    }
}

#[test]
fn threads_share_a_routine_but_not_its_scratch_memory() {
    let mut draft = Draft::default();
    let (a, b) = (draft.input(DType::Int64, Strided), draft.input(DType::Int64, Uniform));
    let chain = (0..50).fold(a, |sum, step| draft.builder.apply(Primitive::Add, &[sum, [a, b][step % 2]]));
    let (case, libraries) = (&draft.finish_dense(&[chain]), &Libraries::new(None));
    std::thread::scope(|scope| {
        for seed in 0..8 {
            scope.spawn(move || libraries.check(case, &[(3, 5000), (500, 3)], &mut Random::new(seed)));
        }
    });
}
