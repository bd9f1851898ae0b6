package membership

var quotaOps []handler
