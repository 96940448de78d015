# The old application has contacts and firms, and the new one customers and organisations.
version: 1
mode: near-real-time
compareMinutes: 15
timeoutSeconds: 5
settleSeconds: 2
user:
  source: cookies.login
  target: headers.`x-user`
entities:
  company:
    key: name
    source:
      path: /firms
      record: data
      items: data
      next: more
      update: PUT
      read: '{ "name": title }'
      write: '{ "title": name }'
    target:
      path: /v2/organisations
      find: /v2/organisations?name={key}
      idempotent: true
      read: '{ "name": legalName }'
      write: '{ "legalName": name }'
  person:
    key: email
    references: { employer: company }
    ignore: [changedAt]
    source:
      path: /contacts
      record: data
      items: data
      next: more
      find: /contacts?mail={key}
      update: PUT
      writes: ['POST /contacts/{id}']
      read: |
        { "email": mail, "name": full_name, "phone": tel, "city": town, "employer": firm_id,
          "active": $exists(state) ? state = "A", "changedAt": changed }
      write: |
        { "mail": email, "full_name": name, "tel": phone, "town": city,
          "firm_id": employer ? $number(employer) : employer,
          "state": $exists(active) ? (active ? "A" : "X") }
    target:
      path: /v2/customers
      find: /v2/customers?email={key}
      idempotent: true
      read: |
        { "email": email, "name": displayName, "phone": reach.phone, "city": reach.city,
          "employer": organisation, "active": isActive }
      write: |
        { "email": email, "displayName": name, "reach": { "phone": phone, "city": city },
          "organisation": employer, "isActive": active }
