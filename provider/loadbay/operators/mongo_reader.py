"""Reads from MongoDB."""

from typing import Any

from airflow.sdk import Context

from loadbay.hooks.mongo import MongoSourceHook
from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator
from loadbay.options.input import Input
from loadbay.options.sources import Lookup, MongoQuery


class MongoReaderOperator(SourceOperator):
    """Run find, distinct, size or aggregate. With `records`, run it for each of them and join the answers."""

    models, without = (*SOURCE_MODELS, MongoQuery, Lookup), FILES_ONLY

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.outputs.lookup import joined_documents
        from loadbay.sources.mongo.reader import Question

        options, query, lookup = self.build(Input, limit=None), self.build(MongoQuery), self.build(Lookup)
        with self.reader(options, context) as reader, MongoSourceHook(query.conn_id).get_conn() as client:
            question = Question(client, query, options.limits)
            if "records" in self.given_options:
                return self.store(reader, joined_documents(question, lookup, reader), context)
            output = self.store_source(reader, question.source(), context)
        nested = {field["name"]: field for field in question.columns.shape.schema() if "fields" in field}
        return output if options.schema else output | {"schema": [nested.get(f["name"], f) for f in output["schema"]]}
