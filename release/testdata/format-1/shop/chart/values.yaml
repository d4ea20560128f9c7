accounts: [{id: 1, role: reader}, {id: 2, role: writer}, {id: 3, role: owner}]
metrics: false
