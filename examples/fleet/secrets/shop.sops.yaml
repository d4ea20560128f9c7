databasePassword: ENC[AES256_GCM,data:jaCN8+CCfDNdA0jIq60bZdQMcg==,iv:BpZX0qestTjXK3v2gy+Bvg1CQJ16KLkJGINSyjaSN7A=,tag:0hABhb/2eXQmbgXQhp2ETQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBISTVzMFpkajRVUXFhSXI2
            NmJGZlNPVkhQSCtjR0hqeGJ0cWd0aWVrWGx3CnVvdlRiaVVZOWRaRnBvekRBdmJn
            V3lJZ0FxM0ZoYzNMKzJmV2ZjUHJENFEKLS0tIDNUQjlqakdXZkp4T1p6LzRjc0Uv
            YS93c2REYnpjM1FnbkpyZ3Z1K0d6NU0KqBTiSf7PRAID5ogaZqMY0Q2yNLn2Un80
            50MIqSQG3JV+XCIkKV9mRcPiEbVrLOu3wdzZ7w/aidEQlhaZmcq/Rw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1rx6ntusyketzl6q0pj3skrd6vjpvp0c62a60ury6uhsyv4378uqs808zfe
    lastmodified: "2027-01-04T18:07:42Z"
    mac: ENC[AES256_GCM,data:ymRmAY/mhFOheEsCEfasQzLdVVPpTHKeGu52yXZgRbFoUw3+QiyEjOWj+LeLntDOM3boM1JiopD+1Dalkb1dXcRbLG5LopFoWlP9PTwoc3Hxjvv6AOjqr48X9i57jaWNh4OgCGSffMbYuidYVM8MMT3Nqaus7ojY7aXKCKoWrdk=,iv:4LpNJDPTAzlZVAd7pR87GBZwZr7r+kwzTKovuWgPxOU=,tag:96otCgDld/KynEaZm8mvwQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
