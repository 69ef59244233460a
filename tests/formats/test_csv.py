from tests.formats.contract import ReaderContract


class TestContract(ReaderContract):
    name, file_format = "a.csv", {"kind": "csv"}

    def content(self, rows):
        return "id,zip,amount,day\n" + "".join(",".join(value or "" for value in row) + "\n" for row in rows)

    def line(self, index):
        return index + 2
