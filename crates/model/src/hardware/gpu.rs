//! The data sheet of a GPU.

use crate::{Architecture, Bandwidth, Bytes, Hertz, Parameter, Seconds, parameter};

/// What a streaming kernel reaches of the nominal bandwidth, on a card where nobody has measured it.
const DRAM_EFFICIENCY: f64 = 0.86;

/// A GPU. An SM is one of its multiprocessors, or one compute unit on an AMD card.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    /// The design of its SMs.
    pub architecture: Architecture,
    /// The number of SMs.
    pub sm_count: u32,
    /// The nominal boost clock.
    pub clock: Hertz,
    /// Single-precision multiply-adds that an SM starts in a cycle.
    pub fp32_lanes_per_sm: u32,
    /// The double-precision rate over the single-precision rate.
    pub fp64_ratio: f64,
    /// 32-bit registers in an SM.
    pub registers_per_sm: u32,
    /// The shared memory of an SM.
    pub shared_per_sm: Bytes,
    /// The shared memory that a block may have without opting in to more.
    pub shared_per_block: Bytes,
    /// The most threads that are resident on an SM.
    pub max_threads_per_sm: u32,
    /// The most blocks that are resident on an SM.
    pub max_blocks_per_sm: u32,
    /// Threads that run in lockstep.
    pub warp_size: u32,
    /// What an SM's shared memory delivers in a cycle.
    pub shared_bytes_per_clock: f64,
    /// What an SM's L1 delivers in a cycle.
    pub l1_bytes_per_clock: f64,
    /// The capacity of L2.
    pub l2: Bytes,
    /// What L2 delivers to all SMs together.
    pub l2_bandwidth: Bandwidth,
    /// The bandwidth of the memory bus.
    pub dram_nominal: Bandwidth,
    /// What a streaming kernel reaches, if that is known.
    pub dram_measured: Option<Bandwidth>,
    /// The time of an empty kernel.
    pub launch_latency: Seconds,
    /// Half-precision operations in a second on tensor cores, if that is known.
    pub tensor_flops: Option<f64>,
    /// The L1 of an SM, which includes its shared memory where the two are [unified](Architecture::unified_l1).
    pub l1_per_sm: Bytes,
    /// Warp schedulers in an SM.
    pub schedulers_per_sm: u32,
    /// The most registers that a thread can address.
    pub max_registers_per_thread: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// Cycles between dependent multiply-adds.
    pub fma_latency: f64,
    /// Cycles for a load from shared memory.
    pub shared_latency: f64,
    /// Cycles for a load that hits L1.
    pub l1_latency: f64,
    /// Cycles for a load that hits L2.
    pub l2_latency: f64,
    /// Cycles for a load from DRAM.
    pub dram_latency: f64,
    /// The board's power limit, if that is known.
    pub power_limit_watts: Option<f64>,
}

impl Gpu {
    /// The figures that a hardware file, or a row of a table, gives for a GPU.
    pub const PARAMETERS: &[Parameter<Gpu>] = &[
        parameter!("sm_count", "multiprocessors (SMs)", 1.0..=1e4, whole sm_count),
        parameter!("clock_mhz", "boost clock", 50.0..=2e4, clock.0 * 1e6),
        parameter!("fp32_lanes_per_sm", "FP32 multiply-adds in a cycle", 4.0..=4096.0, whole fp32_lanes_per_sm),
        parameter!("fp64_ratio", "FP64 rate over FP32 rate", 0.001..=2.0, fp64_ratio * 1.0),
        parameter!("registers_per_sm", "32-bit registers", 4096.0..=16777216.0, whole registers_per_sm),
        parameter!("shared_per_sm_kib", "shared memory of an SM", 1.0..=8192.0, shared_per_sm.0 * 1024.0),
        parameter!("shared_per_block_kib", "shared memory of a block", 1.0..=8192.0, shared_per_block.0 * 1024.0),
        parameter!("max_threads_per_sm", "resident threads", 64.0..=65536.0, whole max_threads_per_sm),
        parameter!("max_blocks_per_sm", "resident blocks", 1.0..=1024.0, whole max_blocks_per_sm),
        parameter!("warp_size", "threads in lockstep", 4.0..=128.0, whole warp_size),
        parameter!("shared_bytes_per_clk_per_sm", "shared memory's width", 4.0..=4096.0, shared_bytes_per_clock * 1.0),
        parameter!("l1_bytes_per_clk_per_sm", "L1's width", 4.0..=4096.0, l1_bytes_per_clock * 1.0),
        parameter!("l2_kib", "L2's capacity", 16.0..=16777216.0, l2.0 * 1024.0),
        parameter!("l2_gb_per_s", "L2's bandwidth", 5.0..=1e6, l2_bandwidth.0 * 1e9),
        parameter!("dram_nominal_gb_per_s", "memory bus", 2.0..=2e5, dram_nominal.0 * 1e9),
        Parameter {
            key: "dram_measured_gb_per_s",
            meaning: "memory, as a streaming kernel finds it",
            range: (2.0, 2e5),
            whole: false,
            get: |gpu| gpu.dram_measured.map(|bandwidth| bandwidth.0 / 1e9),
            set: |gpu, value| gpu.dram_measured = Some(Bandwidth(value * 1e9)),
        },
        parameter!("launch_latency_us", "an empty kernel", 0.0..=1e4, launch_latency.0 * 1e-6),
        Parameter {
            key: "fp16_tensor_tflops",
            meaning: "dense FP16 on tensor cores",
            range: (0.0, 1e5),
            whole: false,
            get: |gpu| gpu.tensor_flops.map(|flops| flops / 1e12),
            set: |gpu, value| gpu.tensor_flops = (value > 0.0).then_some(value * 1e12),
        },
        parameter!("l1_per_sm_kib", "L1, with shared memory where unified", 1.0..=16384.0, l1_per_sm.0 * 1024.0),
        parameter!("schedulers_per_sm", "warp schedulers", 1.0..=64.0, whole schedulers_per_sm),
        parameter!("max_registers_per_thread", "registers of a thread", 16.0..=4096.0, whole max_registers_per_thread),
        parameter!("max_threads_per_block", "threads of a block", 32.0..=65536.0, whole max_threads_per_block),
        parameter!("fma_latency_cycles", "dependent multiply-adds", 1.0..=100.0, fma_latency * 1.0),
        parameter!("shared_latency_cycles", "a load from shared memory", 1.0..=1e3, shared_latency * 1.0),
        parameter!("l1_latency_cycles", "a load that hits L1", 1.0..=1e3, l1_latency * 1.0),
        parameter!("l2_latency_cycles", "a load that hits L2", 1.0..=1e4, l2_latency * 1.0),
        parameter!("dram_latency_cycles", "a load from DRAM", 1.0..=1e4, dram_latency * 1.0),
        Parameter {
            key: "power_limit_watts",
            meaning: "the board's limit",
            range: (1.0, 1e4),
            whole: false,
            get: |gpu| gpu.power_limit_watts,
            set: |gpu, value| gpu.power_limit_watts = Some(value),
        },
    ];

    /// The time of this many cycles at the nominal clock.
    pub fn cycles(&self, count: f64) -> Seconds {
        Seconds(count / self.clock.0)
    }

    /// Single-precision operations in a second, counting a multiply-add as two.
    pub fn fp32_flops(&self) -> f64 {
        2.0 * f64::from(self.fp32_lanes_per_sm) * self.sm_cycles()
    }

    /// What a streaming kernel gets from main memory.
    pub fn dram_bandwidth(&self) -> Bandwidth {
        self.dram_measured.unwrap_or(self.dram_nominal * DRAM_EFFICIENCY)
    }

    /// The most warps that are resident on an SM.
    pub fn max_warps_per_sm(&self) -> u32 {
        self.max_threads_per_sm / self.warp_size
    }

    /// Cycles in a second, over all SMs.
    pub(super) fn sm_cycles(&self) -> f64 {
        f64::from(self.sm_count) * self.clock.0
    }
}
