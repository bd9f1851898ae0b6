package membership

var aclOps []handler
