//! How statements end: the last expression of a function is its result, and any other must do something.

use super::tree::{Expr, Statement};
use crate::fault::{Fault, Flow};

pub(super) fn finish(statements: &mut [Statement], gives_result: bool) -> Flow<()> {
    let last = statements.len().saturating_sub(1);
    statements
        .iter_mut()
        .enumerate()
        .try_for_each(|(index, statement)| finish_one(statement, gives_result && index == last))
}

fn finish_one(statement: &mut Statement, gives_result: bool) -> Flow<()> {
    match statement {
        Statement::Expression(_) if gives_result => {
            if let Statement::Expression(node) = std::mem::replace(statement, Statement::Break) {
                *statement = Statement::Return(Some(node));
            }
            Ok(())
        }
        Statement::Expression(node) => match node.expr {
            Expr::Assign(_) | Expr::Method { .. } | Expr::Static { .. } | Expr::Call(..) | Expr::Math(..) => Ok(()),
            _ => Err(Fault::argument("not a statement: the result of this expression is not used").at(node.at)),
        },
        Statement::Block(statements) => finish(statements, gives_result),
        Statement::If(branches, otherwise) => {
            let mut bodies = branches.iter_mut().map(|(_, body)| body).chain(otherwise.as_deref_mut());
            bodies.try_for_each(|body| finish_one(body, gives_result))
        }
        Statement::Try(body, catches) => {
            let mut bodies = catches.iter_mut().map(|catch| &mut catch.body).chain([&mut **body]);
            bodies.try_for_each(|body| finish_one(body, gives_result))
        }
        Statement::Loop(repeated) => finish_one(&mut repeated.body, false),
        Statement::Return(_) | Statement::Throw(_) | Statement::Break | Statement::Continue => Ok(()),
    }
}

/// Whether it holds a `break`, `return` or `throw`.
pub(super) fn escapes(statement: &Statement) -> bool {
    match statement {
        Statement::Break | Statement::Return(_) | Statement::Throw(_) => true,
        Statement::Expression(_) | Statement::Continue => false,
        Statement::Block(statements) => statements.iter().any(escapes),
        Statement::If(branches, otherwise) => {
            branches.iter().map(|(_, body)| body).chain(otherwise.as_deref()).any(escapes)
        }
        Statement::Try(body, catches) => escapes(body) || catches.iter().any(|catch| escapes(&catch.body)),
        Statement::Loop(inner) => escapes(&inner.body),
    }
}
