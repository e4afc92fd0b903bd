//! A contraction as the first stage of a kernel, and the tiles and threads that run it.

use std::collections::VecDeque;

use fusewise_ir::product::{Geometry, Product, Tiles, Tiling};
use fusewise_ir::{Graph, Kind, NodeId, Seconds, Shape, View};
use fusewise_model::Machine;
use fusewise_model::contraction::{Choice, Setting, choose, plain_tiles};

use crate::choice::Chooser;

/// A contraction node over a domain of its own size, if its operands' strides can follow that shape.
pub(crate) fn over(graph: &Graph, id: NodeId, domain: &[usize], machine: &Machine) -> Option<Product> {
    let node = &graph[id];
    let (Kind::Contract { conjugate }, [left, right]) = (&node.kind, node.operands.as_slice()) else { return None };
    let shape: Shape = domain.iter().chain(&left.layout.shape[node.shape.len()..]).copied().collect();
    let reshaped = |view: &View| match domain == node.shape.as_slice() {
        true => Some(view.clone()),
        false => Some(View { node: view.node, layout: view.layout.reshaped(&shape)? }),
    };
    let is_same_size = domain.iter().product::<usize>() == node.size();
    let operands = is_same_size.then(|| Some([reshaped(left)?, reshaped(right)?])).flatten()?;
    let (dtype, rank, conjugate) = (node.dtype, domain.len(), *conjugate);
    let mut product = Product { node: id, dtype, operands, rank, conjugate, tiling: None };
    let geometry = Geometry::new(dtype, &product.axes()).filter(|_| !conjugate);
    product.tiling = geometry.map(|geometry| Tiling { tiles: plain_tiles(&geometry, machine.registers()), geometry });
    Some(product)
}

/// Remembers the last few choices of tiles, since a loop repeats its products.
#[derive(Default)]
pub(crate) struct Tuner {
    known: VecDeque<(Geometry, Seconds, Choice)>,
}

impl Tuner {
    /// Sets a product's tiles, and gives its threads and its time. `epilogue` is the arithmetic that is fused after it.
    pub fn tune(
        &mut self,
        product: &mut Product,
        epilogue: Seconds,
        machine: &Machine,
        chooser: &mut Chooser,
    ) -> (usize, Seconds) {
        let Some(Tiling { geometry, tiles }) = &mut product.tiling else {
            let [alone, together] =
                [1, machine.cores].map(|threads| machine.predict_product(product, threads, epilogue).time);
            return if chooser.whether(together < alone) { (machine.cores, together) } else { (1, alone) };
        };
        let choice = self.choice(geometry, epilogue, machine);
        *tiles =
            if chooser.is_random() { Tiles::drawn(geometry, |count| chooser.number(0, count)) } else { choice.tiles };
        (if chooser.whether(choice.threads > 1) { machine.cores } else { 1 }, choice.time)
    }

    fn choice(&mut self, geometry: &Geometry, epilogue: Seconds, machine: &Machine) -> Choice {
        const MOST_KNOWN: usize = 32;
        if let Some((.., choice)) = self.known.iter().find(|known| known.1 == epilogue && known.0 == *geometry) {
            return *choice;
        }
        let choice = choose(geometry, &Setting { epilogue, ..Setting::new(machine, machine.cores) });
        self.known.truncate(MOST_KNOWN - 1);
        self.known.push_front((geometry.clone(), epilogue, choice));
        choice
    }
}
