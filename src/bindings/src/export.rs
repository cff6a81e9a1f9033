//! Flat trees as NumPy arrays.

use groves_trees::{FlatTree, Node};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

fn by_node<'py, T: Element>(
    py: Python<'py>,
    trees: &[FlatTree],
    field: impl Fn(&Node) -> T,
) -> Bound<'py, PyArray1<T>> {
    PyArray1::from_iter(py, trees.iter().flat_map(|tree| &tree.nodes).map(field))
}

/// The fields of `groves.trees.nodes.Nodes`.
pub fn node_arrays<'py>(py: Python<'py>, trees: &[FlatTree]) -> PyResult<Bound<'py, PyDict>> {
    let arrays = PyDict::new(py);
    let by_tree = |field: fn(&FlatTree) -> usize| {
        PyArray1::from_iter(py, trees.iter().map(|tree| field(tree) as i64))
    };
    arrays.set_item("sizes", by_tree(|tree| tree.nodes.len()))?;
    arrays.set_item("outputs", by_tree(|tree| tree.output))?;
    for (side, name) in ["left", "right"].into_iter().enumerate() {
        let child = |node: &Node| node.children.map_or(-1, |children| children[side] as i32);
        arrays.set_item(name, by_node(py, trees, child))?;
    }
    arrays.set_item("features", by_node(py, trees, |node| node.feature as i32))?;
    arrays.set_item("thresholds", by_node(py, trees, |node| node.threshold))?;
    arrays.set_item("missing_left", by_node(py, trees, |node| node.missing_left))?;
    arrays.set_item("values", by_node(py, trees, |node| f64::from(node.value)))?;
    arrays.set_item("weights", by_node(py, trees, |node| node.weight))?;
    arrays.set_item(
        "n_members",
        by_node(py, trees, |node| node.members.len() as i32),
    )?;
    let nodes = trees.iter().flat_map(|tree| &tree.nodes);
    let members: Vec<u16> = nodes.flat_map(|node| &node.members).copied().collect();
    arrays.set_item("members", members.into_pyarray(py))?;
    Ok(arrays)
}
