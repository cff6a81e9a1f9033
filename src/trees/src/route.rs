//! Sends rows to their leaves.
//!
//! A tree's first 255 splits are swept: each is applied to all rows, 64 per instruction, which
//! is faster than following links while a node holds more than about 1/200 of the rows. Rows
//! that have not reached a leaf then walk the rest, one level at a time and without branches.

use fearless_simd::{Level, dispatch, i8x64, prelude::*, u8x16, u8x64};
use std::hint::select_unpredictable;

use crate::accumulate::prefetch;
use crate::shuffle::Planes;
use crate::table::{Bins, ROW_BLOCK};
use crate::tree::{LEAF, Split, Test, Tree};

const VECTORS: usize = ROW_BLOCK / 64;
/// Below this many rows, sweeping a whole block costs more than walking from the root.
pub(crate) const FEW_ROWS: usize = 8;

/// Adds `sign` times the tree's prediction for each row of `bins` to `output`.
pub(crate) fn add_tree(level: Level, tree: &Tree, bins: &Bins, sign: f32, output: &mut [f32]) {
    add_leaves(level, tree, tree.values(), bins, sign, output);
}

/// As [`add_tree`], with other `values` for the leaves.
pub(crate) fn add_leaves(
    level: Level,
    tree: &Tree,
    values: &[f32],
    bins: &Bins,
    sign: f32,
    output: &mut [f32],
) {
    if tree.splits().is_empty() {
        output.iter_mut().for_each(|sum| *sum += sign * values[0]);
    } else {
        dispatch!(level, simd => add_blocks(simd, tree, values, bins, sign, output));
    }
}

/// The link that follows `link`. What it leads to is fetched meanwhile.
#[inline(always)]
fn step(tree: &Tree, link: u32, bins: &Bins, row: usize) -> u32 {
    let split = &tree.splits()[link as usize];
    let next = split.next[usize::from(split.test.goes_right(bins, split.feature as usize, row))];
    let index = (next & !LEAF) as usize;
    prefetch(select_unpredictable(
        next < LEAF,
        tree.splits().as_ptr().wrapping_add(index).cast::<u8>(),
        tree.values().as_ptr().wrapping_add(index).cast(),
    ));
    next
}

/// Gives `add` each tree's index and its prediction for one row, in order.
///
/// Many trees are walked in step and without branches, so that their waits for memory overlap.
pub(crate) fn predict_row(
    trees: &[Tree],
    bins: &Bins,
    row: usize,
    mut add: impl FnMut(usize, f32),
) {
    const IN_STEP: usize = 64;
    for (first, trees) in (0..).step_by(IN_STEP).zip(trees.chunks(IN_STEP)) {
        let mut links = [LEAF; IN_STEP];
        for (link, tree) in links.iter_mut().zip(trees) {
            *link = if tree.splits().is_empty() { LEAF } else { 0 };
            prefetch(tree.splits().as_ptr());
        }
        walk_all(&mut links, |tree, link| step(&trees[tree], link, bins, row));
        for (index, (link, tree)) in (first..).zip(links.iter().zip(trees)) {
            add(index, tree.values()[(link ^ LEAF) as usize]);
        }
    }
}

/// Takes all `links` to their leaves, a level at a time. `follow` gets a link's index, and the link.
#[inline(always)]
fn walk_all<const N: usize>(links: &mut [u32; N], follow: impl Fn(usize, u32) -> u32) {
    let (mut walking, mut n_walking) = ([0_u8; N], 0);
    for (index, &link) in links.iter().enumerate() {
        walking[n_walking % N] = index as u8;
        n_walking += usize::from(link < LEAF);
    }
    while n_walking > 0 {
        // In one loop with the next, each step would wait to learn where the last one was stored.
        for &index in &walking[..n_walking] {
            let index = usize::from(index) % N;
            links[index] = follow(index, links[index]);
        }
        for position in 0..std::mem::take(&mut n_walking) {
            let index = usize::from(walking[position % N]) % N;
            walking[n_walking % N] = index as u8;
            n_walking += usize::from(links[index] < LEAF);
        }
    }
}

#[cfg(test)]
pub(crate) fn leaf_of(tree: &Tree, bins: &Bins, row: usize) -> usize {
    let mut link = if tree.splits().is_empty() { LEAF } else { 0 };
    while link < LEAF {
        link = step(tree, link, bins, row);
    }
    (link ^ LEAF) as usize
}

#[inline(always)]
fn add_blocks<S: Simd>(
    simd: S,
    tree: &Tree,
    values: &[f32],
    bins: &Bins,
    sign: f32,
    output: &mut [f32],
) {
    let mut signed_values = [0.0; 256];
    for (signed, value) in signed_values.iter_mut().zip(values) {
        *signed = sign * value;
    }
    let planes = Planes::new(simd.level(), &signed_values, values.len());
    for (block, output) in output.chunks_mut(ROW_BLOCK).enumerate() {
        let first_row = block * ROW_BLOCK;
        let slots = sweep(simd, tree.swept(), bins, first_row);
        if !tree.entries().is_empty() {
            walk(tree, values, bins, first_row, &slots, sign, output);
            continue;
        }
        let n_added = planes.add(&slots, output);
        if n_added < output.len() {
            add_values(&signed_values, &slots[n_added..], &mut output[n_added..]);
        }
    }
}

// Kept out of the vectorised caller: scalar loads beat gathers here.
#[inline(never)]
fn add_values(values: &[f32; 256], slots: &[u8], output: &mut [f32]) {
    for (sum, &slot) in output.iter_mut().zip(slots) {
        *sum += values[usize::from(slot)];
    }
}

#[inline(always)]
fn sweep<S: Simd>(simd: S, splits: &[Split], bins: &Bins, first_row: usize) -> [u8; ROW_BLOCK] {
    let mut slots = [u8x64::splat(simd, 0); VECTORS];
    let mut new_slot = u8x64::splat(simd, 0);
    for split in splits {
        new_slot += 1;
        let block = &bins.narrow(split.feature as usize)[first_row..][..ROW_BLOCK];
        let vectors = slots.iter_mut().zip(block.as_chunks::<64>().0);
        match &split.test {
            Test::Threshold { shift, limit } => {
                // Flipping the top bits makes the comparison signed, which is one instruction.
                let (shift, limit) = (shift ^ 0x80, (limit ^ 0x80).cast_signed());
                for (slots, bins) in vectors {
                    let keys: i8x64<S> = (u8x64::load_array_ref(simd, bins) - shift).bitcast();
                    let right = keys.simd_gt(limit);
                    *slots = (right & slots.simd_eq(split.slot as u8)).select(new_slot, *slots);
                }
            }
            Test::Levels(set) => {
                for (slots, bins) in vectors {
                    let right =
                        bits_in_set(simd, set, u8x64::load_array_ref(simd, bins)).simd_gt(0);
                    *slots = (right & slots.simd_eq(split.slot as u8)).select(new_slot, *slots);
                }
            }
        }
    }
    let mut output = [0; ROW_BLOCK];
    for (slots, output) in slots.iter().zip(output.as_chunks_mut::<64>().0) {
        slots.store_array(output);
    }
    output
}

/// Non-zero in the lanes whose code is in the 256-bit `set`.
#[inline(always)]
fn bits_in_set<S: Simd>(simd: S, set: &[u8], codes: u8x64<S>) -> u8x64<S> {
    const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];
    let low = u8x64::block_splat(u8x16::from_slice(simd, &set[..16]));
    let high = u8x64::block_splat(u8x16::from_slice(simd, &set[16..32]));
    let bits = u8x64::block_splat(u8x16::load_array(simd, BITS));
    let index = (codes >> 3) & 15;
    let bytes = (codes.simd_gt(127)).select(
        high.swizzle_dyn_within_blocks(index),
        low.swizzle_dyn_within_blocks(index),
    );
    bytes & bits.swizzle_dyn_within_blocks(codes & 7)
}

#[inline(never)]
fn walk(
    tree: &Tree,
    values: &[f32],
    bins: &Bins,
    first_row: usize,
    slots: &[u8; ROW_BLOCK],
    sign: f32,
    output: &mut [f32],
) {
    let mut links = [LEAF; ROW_BLOCK];
    for (link, &slot) in links.iter_mut().zip(&slots[..output.len()]) {
        *link = tree.entries()[usize::from(slot)];
    }
    walk_all(&mut links, |row, link| {
        step(tree, link, bins, first_row + row)
    });
    for (sum, link) in output.iter_mut().zip(links) {
        *sum += sign * values[(link ^ LEAF) as usize];
    }
}
