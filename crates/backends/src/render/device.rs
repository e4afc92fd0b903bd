//! Bodies as scalar functions in OpenCL C and CUDA C++. A prelude hides what differs between the two, so the code
//! around the bodies is written once.

use fusewise_ops::{Body, Category, DType, Function, Instruction, Primitive, Register};
use rustc_hash::FxHashMap;

use super::dialect::{library_function, list, operator, scalar, signed, unsigned};

/// The C of a kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// OpenCL C 1.2.
    OpenCl,
    /// CUDA C++, with no headers.
    Cuda,
}

const OPENCL: &str = "#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
typedef long i64; typedef ulong u64;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define GLOBAL __global
#define LOCAL __local __attribute__((aligned(16)))
#define GROUP get_group_id(0)
#define THREAD get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define f32_of_bits as_float
#define f64_of_bits as_double
#define bits_of_f32 as_int
#define bits_of_f64 as_long
#define swap_if_u32 atomic_cmpxchg
#define swap_if_u64 atom_cmpxchg
#define add_to_u32 atomic_add
#define add_to_u64 atom_add
#define exchange_u32 atomic_xchg
#define raise_u32 atomic_max
";

const CUDA: &str = r#"typedef double f64; typedef long long i64; typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define INLINE static __device__ __forceinline__
#define OUTLINE static __device__ __noinline__
#define GLOBAL
#define LOCAL __shared__ __align__(16)
#define GROUP blockIdx.x
#define THREAD threadIdx.x
#define BARRIER __syncthreads()
#define f32_of_bits __int_as_float
#define f64_of_bits __longlong_as_double
#define bits_of_f32 __float_as_int
#define bits_of_f64 __double_as_longlong
#define swap_if_u32 atomicCAS
#define swap_if_u64 atomicCAS
#define add_to_u32 atomicAdd
#define add_to_u64 atomicAdd
#define add_to_f32 atomicAdd
#define add_to_f64 atomicAdd
#define exchange_u32 atomicExch
#define raise_u32 atomicMax
"#;

const COMMON: &str = "typedef signed char i8; typedef short i16; typedef int i32; typedef float f32;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
";

/// The name, in a device's source, of a real element or of each part of a complex one. A bool is a byte.
pub fn device_type(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "u8" } else { scalar(dtype.component()) }
}

/// The functions of one source, after the prelude of its language.
pub struct DeviceFunctions {
    language: Language,
    has_float64: bool,
    text: String,
    bodies: FxHashMap<Body, usize>,
    /// For each body, whether it reads each input.
    reads: Vec<Vec<bool>>,
    scalar_forms: Vec<(Function, DType)>,
}

impl DeviceFunctions {
    /// Nothing but the prelude.
    pub fn new(language: Language, has_float64: bool) -> DeviceFunctions {
        let text = [if language == Language::Cuda { CUDA } else { OPENCL }, COMMON].concat();
        let (bodies, reads, scalar_forms) = Default::default();
        DeviceFunctions { language, has_float64, text, bodies, reads, scalar_forms }
    }

    /// The prelude and every function.
    pub fn into_text(self) -> String {
        self.text
    }

    /// Defines a body once, and gives its name. The function takes each input, and then a pointer for each output.
    /// An input that the body fetches from is a pointer to bytes.
    pub fn define(&mut self, body: &Body) -> String {
        format!("body{}", self.number(body))
    }

    /// The statement that runs a body on these inputs, into these variables. An input that it never reads is given as
    /// zero, since a table that it never fetches from is not known to be a pointer.
    pub fn statement(&mut self, body: &Body, inputs: &[String], outputs: &[String]) -> String {
        let number = self.number(body);
        let inputs = inputs.iter().zip(&self.reads[number]).map(|(input, &is_read)| if is_read { input } else { "0" });
        let arguments: Vec<_> = inputs.map(String::from).chain(outputs.iter().map(|name| format!("&{name}"))).collect();
        format!("body{number}({});", arguments.join(", "))
    }

    fn number(&mut self, body: &Body) -> usize {
        self.bodies.get(body).copied().unwrap_or_else(|| {
            let number = self.bodies.len();
            self.bodies.insert(body.clone(), number);
            self.write(number, &body.expanded());
            number
        })
    }

    /// The constant with these bits.
    pub fn literal(dtype: DType, bits: u64) -> String {
        let integer = format!("{bits:#x}{}", if dtype.size() == 8 { "ul" } else { "u" });
        reinterpret(unsigned(dtype.size()), dtype, &integer)
    }

    fn write(&mut self, number: usize, body: &Body) {
        let mut types: Vec<_> = body.inputs.iter().map(|&dtype| device_type(dtype)).collect();
        let (mut statements, mut reads) = (String::new(), vec![false; types.len()]);
        for (register, &(dtype, instruction)) in body.instructions.iter().enumerate() {
            if let Instruction::Fetch([table, _]) = instruction
                && let (_, Instruction::Input(port)) = body.instructions[table.index()]
            {
                types[port as usize] = "GLOBAL u8 *";
            }
            if let Instruction::Input(port) = instruction {
                reads[port as usize] = true;
            } else {
                let value = self.expression(body, dtype, instruction);
                statements += &format!("  {} r{register} = {value};\n", device_type(dtype));
            }
        }
        let mut parameters: Vec<_> = types.iter().enumerate().map(|(port, name)| format!("{name} a{port}")).collect();
        for (port, &register) in body.outputs.iter().enumerate() {
            parameters.push(format!("{} *out{port}", device_type(body.dtype(register))));
            statements += &format!("  *out{port} = {};\n", name(body, register));
        }
        self.text += &format!("INLINE void body{number}({}) {{\n{statements}}}\n", parameters.join(", "));
        self.reads.push(reads);
    }

    fn expression(&mut self, body: &Body, dtype: DType, instruction: Instruction) -> String {
        let (operands, element): (Vec<_>, _) =
            (instruction.operands().map(|register| name(body, register)).collect(), device_type(dtype));
        match instruction {
            Instruction::Literal(bits) => DeviceFunctions::literal(dtype, bits),
            Instruction::Apply(primitive, registers) => {
                self.apply(primitive, body.dtype(registers[operands.len() - 1]), &operands)
            }
            Instruction::Convert(_) => format!("({element}){}", operands[0]),
            Instruction::Reinterpret(source) => reinterpret(body.dtype(source), dtype, &operands[0]),
            Instruction::Fetch(_) => format!("((GLOBAL {element} *){})[{}]", operands[0], operands[1]),
            Instruction::Repair { function, .. } => {
                let ([a, b, when, fast], form) =
                    ([0, 1, 2, 3].map(|k| &operands[k]), self.scalar_form(function, dtype));
                format!("{when} ? {form}({a}, {b}) : {fast}")
            }
            Instruction::Input(_) | Instruction::Call(..) => unreachable!("inputs have names, and calls are expanded"),
        }
    }

    /// A primitive whose last operand has `dtype`.
    fn apply(&self, primitive: Primitive, dtype: DType, operands: &[String]) -> String {
        use Primitive::*;
        let (a, b, element) = (&operands[0], &operands[operands.len() - 1], device_type(dtype));
        // Signed arithmetic may not overflow in these languages, so it is done unsigned.
        let wide = if dtype.size() == 8 { "u64" } else { "u32" };
        let sign = operator(primitive).unwrap_or_default();
        match primitive {
            Select => format!("{a} ? {} : {b}", operands[1]),
            Minimum => format!("({a} < {b}) | ({a} != {a}) ? {a} : {b}"),
            Maximum => format!("({a} > {b}) | ({a} != {a}) ? {a} : {b}"),
            Not if dtype == DType::Bool => format!("!{a}"),
            Negate if dtype.is_integer() => format!("({element})-({wide}){a}"),
            Absolute if dtype.is_integer() => format!("{a} < 0 ? ({element})-({wide}){a} : {a}"),
            Add | Subtract | Multiply | ShiftLeft if dtype.is_integer() => {
                format!("({element})(({wide}){a} {sign} ({wide}){b})")
            }
            Negate | Not => format!("{sign}{a}"),
            _ if !sign.is_empty() => format!("{a} {sign} {b}"),
            _ => self.call(library_function(primitive).unwrap_or("fabs"), dtype, &operands.join(", ")),
        }
    }

    fn call(&self, function: &str, dtype: DType, arguments: &str) -> String {
        let suffix = if self.language == Language::Cuda && dtype == DType::Float32 { "f" } else { "" };
        format!("{function}{suffix}({arguments})")
    }

    /// Defines the function for the rare arguments on which a formula gives up. Like the CPU's, it calls the maths
    /// library in double precision, where the device has that.
    fn scalar_form(&mut self, function: Function, dtype: DType) -> String {
        let element = device_type(dtype);
        let form = format!("{}_{element}", function.name());
        if self.scalar_forms.contains(&(function, dtype)) {
            return form;
        }
        self.scalar_forms.push((function, dtype));
        let statements = if dtype.is_integer() {
            let negative = if dtype.category() == Category::Signed { "if (b < 0) return 0; " } else { "" };
            format!("{negative}u64 r = 1, x = a; for (u64 n = b; n; n >>= 1, x *= x) r *= n & 1 ? x : 1; return r;")
        } else {
            let precision = if self.has_float64 { DType::Float64 } else { dtype };
            let name = if function == Function::Power { "pow".to_owned() } else { function.name().replace("arc", "a") };
            let arguments = list(function.arity(), |k| format!("({}){}", device_type(precision), ["a", "b"][k]));
            format!("return ({element}){};", self.call(&name, precision, &arguments))
        };
        self.text += &format!("OUTLINE {element} {form}({element} a, {element} b) {{ {statements} }}\n");
        form
    }
}

fn name(body: &Body, register: Register) -> String {
    match body.instructions[register.index()] {
        (DType::Bool, Instruction::Input(port)) => format!("(a{port} != 0)"),
        (_, Instruction::Input(port)) => format!("a{port}"),
        _ => format!("r{}", register.0),
    }
}

fn reinterpret(from: DType, to: DType, value: &str) -> String {
    let element = device_type(to);
    match (from.is_float(), to.is_float()) {
        (false, true) => format!("{element}_of_bits(({}){value})", scalar(signed(to.size()))),
        (true, false) => format!("({element})bits_of_{}({value})", scalar(from)),
        _ => format!("({element}){value}"),
    }
}
