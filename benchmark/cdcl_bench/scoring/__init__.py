"""The one path from predictions to a result: match ids, check the file, check the gallery, measure."""
