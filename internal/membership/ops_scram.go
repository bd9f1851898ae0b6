package membership

var scramOps []handler
