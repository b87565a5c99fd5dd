from superdb.outputs.pre_annotations import labelme_document  # noqa: F401
