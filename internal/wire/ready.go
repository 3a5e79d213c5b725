package wire

// DatabaseNotWritable is the detail of a control plane's 503 on /readyz when its database answers, but takes no writes.
const DatabaseNotWritable = "the database takes no writes"
