//! The places where a script can stand, with the variables and the result of each.

use crate::types::Type;

macro_rules! contexts {
    ($($context:ident $name:literal [$($variable:literal),*] $returns:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Context { $($context,)* }

        impl Context {
            /// In the order of their names.
            pub const ALL: &[Self] = &[$(Self::$context,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$context => $name,)* }
            }

            /// `params` is always the first.
            pub fn variables(self) -> &'static [&'static str] {
                match self { $(Self::$context => &["params", $($variable),*],)* }
            }

            pub(crate) fn returns(self) -> Type {
                match self { $(Self::$context => $returns,)* }
            }
        }
    };
}

contexts! {
    AggregationSelector "aggregation_selector" [] Type::Bool,
    Aggs "aggs" ["doc", "_score", "_value"] Type::Def,
    AggsCombine "aggs_combine" ["state"] Type::Def,
    AggsInit "aggs_init" ["state"] Type::Void,
    AggsMap "aggs_map" ["doc", "_score", "state"] Type::Void,
    AggsReduce "aggs_reduce" ["states"] Type::Def,
    Analysis "analysis" ["token"] Type::Bool,
    BucketAggregation "bucket_aggregation" [] Type::Class("Number"),
    Field "field" ["doc"] Type::Def,
    Filter "filter" ["doc"] Type::Bool,
    Ingest "ingest" ["ctx"] Type::Void,
    Interval "interval" ["interval"] Type::Bool,
    MovingFunction "moving-function" ["values"] Type::Double,
    NumberSort "number_sort" ["doc", "_score"] Type::Double,
    Test "painless_test" [] Type::Def,
    ProcessorConditional "processor_conditional" ["ctx"] Type::Bool,
    Score "score" ["doc", "_score", "explanation"] Type::Double,
    SignificanceHeuristic "script_heuristic" [] Type::Double,
    Search "search" ["ctx"] Type::Void,
    StringSort "string_sort" ["doc", "_score"] Type::Class("String"),
    TermsSet "terms_set" ["doc"] Type::Class("Number"),
    Update "update" ["ctx"] Type::Void,
}

impl Context {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|context| context.name() == name)
    }

    /// The Java name of the result's type.
    pub fn return_type(self) -> String {
        match self.returns() {
            Type::Def => "java.lang.Object".to_owned(),
            Type::Class(class) => format!("java.lang.{class}"),
            primitive => primitive.name().to_owned(),
        }
    }

    pub fn takes_expressions(self) -> bool {
        use Context::*;
        matches!(self, AggregationSelector | Aggs | BucketAggregation | Field | Filter | NumberSort | Score | TermsSet)
    }

    pub(crate) fn slot(self, variable: &str) -> Option<usize> {
        self.variables().iter().position(|name| *name == variable)
    }
}
