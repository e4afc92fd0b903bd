//! What a kernel's bodies ask of an SM's arithmetic units and registers.

use fusewise_ir::{Kernel, Sink};
use fusewise_ops::{Body, DType, Instruction, Primitive};

use crate::Gpu;
use crate::gpu::WORD;

/// A correctly rounded quotient or root is an estimate, refined by Newton's method.
const INSTRUCTIONS_PER_FLOAT_DIVISION: f64 = 8.0;

/// There is no integer divider.
const INSTRUCTIONS_PER_INTEGER_DIVISION: f64 = 24.0;

/// SMs with 128 single-precision lanes take integers on half of them.
const MOST_INTEGER_LANES: u32 = 64;

/// Sums over all elements of a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arithmetic {
    /// The elements that are visited.
    pub elements: f64,
    /// Machine instructions.
    pub instructions: f64,
    /// The cycles for which those would hold their units, if each were a whole warp's.
    pub cycles: f64,
    /// Floating-point operations.
    pub flops: f64,
    /// Whether any of those is in double precision.
    pub is_double: bool,
    /// The most registers that any body has live.
    pub live_words: f64,
}

impl Arithmetic {
    pub fn of(kernel: &Kernel, gpu: &Gpu) -> Arithmetic {
        let mut total = Arithmetic::default();
        for piece in &kernel.pieces {
            total.add_body(&piece.body, piece.region.size() as f64, gpu);
        }
        for output in kernel.outputs.iter().filter(|output| !matches!(output.sink, Sink::Store(_) | Sink::Positions)) {
            let elements = kernel.size() as f64;
            total.elements = total.elements.max(elements);
            total.add(output.dtype.component(), elements, gpu);
            total.flops += if output.dtype.component().is_float() { elements } else { 0.0 };
        }
        total
    }

    pub fn add_body(&mut self, body: &Body, elements: f64, gpu: &Gpu) {
        self.elements += elements;
        self.live_words = self.live_words.max(live_words(body));
        for (dtype, instruction) in &body.instructions {
            // A comparison or a conversion runs on the unit of its operand, if that is the wider.
            let operands = instruction.operands().map(|register| body.dtype(register));
            let unit = operands.fold(*dtype, |widest, next| if next.size() > widest.size() { next } else { widest });
            self.add(unit, elements * machine_instructions(unit, instruction), gpu);
            self.flops += if dtype.is_float() { elements * flops(*dtype, instruction) } else { 0.0 };
        }
    }

    pub fn add(&mut self, dtype: DType, count: f64, gpu: &Gpu) {
        let lanes = match dtype {
            DType::Float64 => f64::from(gpu.fp32_lanes_per_sm) * gpu.fp64_ratio,
            _ if dtype.is_float() => f64::from(gpu.fp32_lanes_per_sm),
            _ => f64::from(gpu.fp32_lanes_per_sm.min(MOST_INTEGER_LANES)) / words(dtype),
        };
        self.instructions += count;
        self.cycles += count * f64::from(gpu.warp_size) / lanes;
        self.is_double |= dtype == DType::Float64 && count > 0.0;
    }
}

fn words(dtype: DType) -> f64 {
    (dtype.size() as f64 / WORD).ceil()
}

fn machine_instructions(dtype: DType, instruction: &Instruction) -> f64 {
    match instruction {
        Instruction::Apply(Primitive::Divide, _) if dtype.is_integer() => INSTRUCTIONS_PER_INTEGER_DIVISION,
        Instruction::Apply(Primitive::Divide | Primitive::Sqrt, _) => INSTRUCTIONS_PER_FLOAT_DIVISION,
        _ => flops(dtype, instruction),
    }
}

fn flops(dtype: DType, instruction: &Instruction) -> f64 {
    match instruction {
        Instruction::Input(_) | Instruction::Literal(_) | Instruction::Reinterpret(_) | Instruction::Fetch(_) => 0.0,
        Instruction::Call(function, _) => f64::from(function.cost(dtype)),
        _ => 1.0,
    }
}

/// The most words that are live at once, if each input is loaded where it is first needed. Literals take no register.
fn live_words(body: &Body) -> f64 {
    let (mut live, mut words_live, mut most) = (vec![false; body.instructions.len()], 0.0, 0.0f64);
    let is_computed = |index: usize| body.instructions[index].1.operands().next().is_some();
    let size = |index: usize| match body.instructions[index] {
        (_, Instruction::Literal(_)) => 0.0,
        (dtype, _) => words(dtype),
    };
    let mut uses = vec![0u32; live.len()];
    body.instructions.iter().flat_map(|(_, step)| step.operands()).for_each(|register| uses[register.index()] += 1);
    for (index, (_, instruction)) in body.instructions.iter().enumerate().filter(|(index, _)| is_computed(*index)) {
        for value in instruction.operands().map(|register| register.index()).chain([index]) {
            words_live += if std::mem::replace(&mut live[value], true) { 0.0 } else { size(value) };
        }
        most = most.max(words_live);
        for operand in instruction.operands().map(|register| register.index()) {
            uses[operand] -= 1;
            words_live -= if uses[operand] == 0 { size(operand) } else { 0.0 };
        }
    }
    most
}
