//! Reads and writes members, elements and the fields of a document.

use super::{Machine, operators};
use crate::Value;
use crate::document::no_value;
use crate::fault::{Fault, Flow};
use crate::library;
use crate::syntax::tree::{Assignment, DocPart, Expr};
use crate::types::Type;
use crate::value::{Kind, List, ListKind};

impl Machine<'_> {
    #[inline]
    pub(super) fn doc_part(&mut self, field: usize, part: DocPart) -> Flow<Value> {
        let field = self.fields.number(field)?;
        match part {
            DocPart::First => self.fields.document.value(field, 0).ok_or_else(no_value),
            DocPart::Size => Ok(Value::count(self.fields.document.count(field))),
            DocPart::IsEmpty => Ok(Value::Bool(self.fields.document.count(field) == 0)),
            DocPart::All => self.doc_values(field),
        }
    }

    fn doc_values(&mut self, field: usize) -> Flow<Value> {
        charged_doc_values(self.fields.values(field))
    }

    /// `receiver.name`, where the name is a constant.
    #[inline]
    pub(super) fn member(&mut self, receiver: &Value, name: usize, getter: &str) -> Flow<Value> {
        let name = &self.memory.constants[name];
        if let Some(map) = receiver.as_map()
            && let Some(value) = map.get(name)?
        {
            return Ok(value);
        }
        let name = name.clone();
        match (receiver, getter) {
            (Value::Null, _) => Err(Fault::null(format!("cannot read [{}] of null", name.text()?))),
            // As in Painless, where a map's one getter hides the key.
            (Value::Map(map), "isEmpty") => Ok(Value::Bool(map.len() == 0)),
            _ if receiver.as_map().is_some() || matches!(receiver.kind(), Some(Kind::Doc | Kind::StoredFields)) => {
                self.element(receiver, &name)
            }
            _ => library::call(self, receiver, getter, &[]),
        }
    }

    /// `receiver[key]`
    pub(crate) fn element(&mut self, receiver: &Value, key: &Value) -> Flow<Value> {
        match (receiver, receiver.kind()) {
            (Value::List(list), _) => list.get(from_either_end(list, key)?),
            (Value::Map(map), _) if !map.is_set => map.get(key)?.map_or_else(|| self.absent_key(receiver, key), Ok),
            (_, Some(Kind::Doc)) => {
                let field = self.fields.document.field(key.string()?)?;
                self.doc_values(field)
            }
            (_, Some(Kind::StoredFields)) => charged_doc_values(self.fields.document.stored(key.string()?)?),
            _ => Err(no_elements(receiver, key)),
        }
    }

    /// `params` also leads to the document, which is read only if a script asks.
    fn absent_key(&mut self, map: &Value, key: &Value) -> Flow<Value> {
        Ok(match key.as_str().filter(|_| map.is(&self.memory.variables[0])) {
            Some("_source") => self.fields.document.source()?,
            Some("doc" | "_doc") => Value::object(Kind::Doc, []),
            Some("_fields") => Value::object(Kind::StoredFields, []),
            _ => Value::Null,
        })
    }

    pub(super) fn assign(&mut self, assignment: &Assignment) -> Flow<Value> {
        let (receiver, key) = match &assignment.target.expr {
            Expr::Local(slot) => {
                let old = if assignment.op.is_some() { self.local(*slot).clone() } else { Value::Null };
                let new = self.new_value(assignment, &old)?;
                *self.local(*slot) = new.clone();
                return Ok(if assignment.yields_old { old } else { new });
            }
            Expr::Member { receiver, name, .. } => (self.evaluate(receiver)?, self.memory.constants[*name].clone()),
            Expr::Index(parts) => (self.evaluate(&parts[0])?, self.evaluate(&parts[1])?),
            _ => return Err(Fault::argument("cannot assign a value to this expression")),
        };
        let old = if assignment.op.is_some() { self.element(&receiver, &key)? } else { Value::Null };
        let new = self.new_value(assignment, &old)?;
        match &receiver {
            Value::List(list) => drop(list.set(from_either_end(list, &key)?, new.clone())?),
            Value::Map(map) if !map.is_set => drop(map.put(key, new.clone())?),
            _ => return Err(no_elements(&receiver, &key)),
        }
        Ok(if assignment.yields_old { old } else { new })
    }

    /// A compound assignment keeps the type of the number that it changes.
    fn new_value(&mut self, Assignment { target, op, value, .. }: &Assignment, old: &Value) -> Flow<Value> {
        let given = self.evaluate(value)?;
        let Some(op) = op else { return target.ty.assign(given).map_err(|fault| fault.at(value.at)) };
        let result = operators::binary(*op, old, &given)?;
        match target.ty {
            Type::Def => Ok(old.primitive().number(&result).unwrap_or(result)),
            ty => ty.convert(result, true),
        }
    }
}

fn charged_doc_values(values: Vec<Value>) -> Flow<Value> {
    crate::meter::steps(10 + values.len()).map(|()| List::of(ListKind::DocValues, values))
}

/// A negative index counts from the end.
fn from_either_end(list: &List, index: &Value) -> Flow<i64> {
    index.long().map(|index| if index < 0 { index + list.len() as i64 } else { index })
}

fn no_elements(receiver: &Value, key: &Value) -> Fault {
    let key = key.text().unwrap_or_default();
    match receiver {
        Value::Null => Fault::null(format!("cannot reach [{key}] of null")),
        _ => Fault::argument(format!("cannot reach [{key}] of [{}], which is no map, list or array", receiver.class())),
    }
}
